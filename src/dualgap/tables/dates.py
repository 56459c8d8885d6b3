"""Columns of dates, with or without a time of day.

A date becomes the days since 1970 on its own clock. A time zone is ignored, since people's days and
weeks follow local time.
"""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache

import numpy as np
from dateutil import parser

from dualgap.core.arrays import Floats, Mask
from dualgap.tables.cells import MISSING_NUMBER
from dualgap.tables.table import Table

ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}

_TIME = r"(?:(?:,? at |,? |T)\d\d?(?::\d\d.*| ?[ap]m))?"
_NUMERIC = re.compile(rf"(\d{{4}}|\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{{4}}|\d\d?)({_TIME})", re.I)
_DAY, _MONTH, _YEAR = r"\d\d?(?:st|nd|rd|th|\.)?", r"[^\W\d]{3,9}\.?", r"(?:\d\d){1,2}"
_OTHER = re.compile(
    rf"(?:{_MONTH},? )?(?:{_DAY}[-/ ]?{_MONTH}|{_MONTH} {_DAY}(?=[, ])),?[-/ ]?{_YEAR}{_TIME}"
    r"|(?:19|20)\d\d(?:-(?:0[1-9]|1[0-2])|(?:0[1-9]|1[0-2])[0-3]\d(?:T\d{4}.*)?)",
    re.I,
)
_EPOCH, _ONE_DAY = datetime(1970, 1, 1), timedelta(days=1)


@dataclass(frozen=True)
class DateColumn:
    """A column of dates. `order` is that of training's dates such as 01/02/2024, if it had any."""

    name: str
    position: int
    missing: tuple[str, ...] = ()
    order: str | None = None
    kind = "dates"

    def read(self, table: Table, position: int) -> Floats:
        """Return the days since 1970 of the cells at `position`."""
        if (days := table.columns[position].days()) is not None:
            return days
        texts, which = table.columns[position].distinct
        order = table.date_order or self.order or find_order(table, position)
        days = np.full(len(texts), np.nan)
        for k, text in enumerate(texts):
            if (moment := _moment(text, order)) is not None:
                days[k] = (moment.replace(tzinfo=None) - _EPOCH) / _ONE_DAY
            elif not _is_missing(text, self.missing):
                cause = "is not a date. Correct it, or list it under --missing."
                if order and any(_moment(text, other) for other in ORDERS):
                    cause = f"is not a date with the {ORDERS[order]}. --date-order sets the order."
                raise table.fault(int((which == k).argmax()), position, cause)
        return days[which]

    def is_present(self, values: Floats) -> Mask:
        """Tell which of the `values` that `read` gave are not missing."""
        return ~np.isnan(values)


def holds_dates(table: Table, position: int, missing: Collection[str]) -> bool:
    """Tell whether a column holds dates, perhaps with a few bad cells."""
    if table.columns[position].days() is not None:
        return True
    texts = [text for text in table.columns[position].distinct[0] if not _is_missing(text, missing)]
    sample = texts[:: len(texts) // 200 + 1]
    dates = sum(any(_moment(text, order) for order in ORDERS) for text in sample)
    return dates > 0.8 * len(sample)


def find_order(table: Table, position: int) -> str | None:
    """Return the one order of day, month and year that fits a column, if it needs one."""
    if table.columns[position].days() is not None:
        return None
    texts, which = table.columns[position].distinct
    matches = enumerate(map(_NUMERIC.fullmatch, texts))
    doubtful = {match.group(1, 3, 4): k for k, match in matches if match and len(match[1]) < 4}
    if not doubtful or table.date_order:
        return table.date_order if doubtful else None
    firsts, _, lasts = map(set, zip(*doubtful, strict=True))
    # Most dates such as 12/03/24 could start with their year, but years vary less than days.
    orders = ORDERS if len(lasts) > len(firsts) else ("dmy", "mdy")
    dates = {order: [_date(fields, order) for fields in doubtful] for order in orders}
    best = min(dates, key=lambda order: dates[order].count(None))
    for rival in orders:
        if dates[rival].count(None) > dates[best].count(None):
            continue
        for k, one, other in zip(doubtful.values(), dates[best], dates[rival], strict=True):
            if one and other and one != other:
                either = " or ".join(f"{date.day} {date:%B %Y}" for date in (one, other))
                cause = f"may be {either}. Give --date-order {best} or --date-order {rival}."
                raise table.fault(int((which == k).argmax()), position, cause)
    return best


class _FixedCentury(parser.parserinfo):
    """dateutil reads a short year by today's date, so a model's answers would change with time."""

    def convertyear(self, year: int, century_specified: bool = False) -> int:
        return year if century_specified else _full_year(year)


_PARSER = parser.parser(_FixedCentury())


def _moment(text: str, order: str | None) -> datetime | None:
    text = " ".join(text.split())
    if text[:8].isdecimal() and text[8:] == ".0":  # 20240131 from a column of floats
        text = text[:8]
    numeric = _NUMERIC.fullmatch(text)
    if not (numeric or _OTHER.fullmatch(text)):
        return None
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    with suppress(ValueError, OverflowError):
        if not numeric:
            return _PARSER.parse(text, _EPOCH, ignoretz=True)
        date = _date(numeric.group(1, 3, 4), "ymd" if len(numeric[1]) == 4 else order or "dmy")
        return date + _time_of_day(numeric[5]) if date and numeric[5] else date
    return None


@lru_cache(maxsize=2**17)  # dateutil is slow, and a day has only so many seconds
def _time_of_day(text: str) -> timedelta:
    return _PARSER.parse(text, _EPOCH, ignoretz=True) - _EPOCH


@lru_cache(maxsize=2**16)
def _date(fields: Sequence[str], order: str) -> datetime | None:
    year, month, day = (fields[order.index(part)] for part in "ymd")
    if len(year) > 1:
        with suppress(ValueError):
            return datetime(_full_year(int(year)), int(month), int(day))
    return None


def _full_year(year: int) -> int:
    """Return a short year as POSIX reads it: 69 is 1969, and 68 is 2068."""
    return year if year > 99 else year + (1900 if year >= 69 else 2000)


def _is_missing(text: str, missing: Collection[str]) -> bool:
    return text.lower() in MISSING_NUMBER or text.lower() in missing or text == "NaT"
