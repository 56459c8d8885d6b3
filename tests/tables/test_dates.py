"""Dates in any spelling are the same dates, or an error that says why not."""

from dataclasses import replace
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dualgap.core.errors import InputError
from dualgap.tables.arrow import table_of
from dualgap.tables.inference import Hints, choose_columns

DAYS = ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m-%d-%y"]
DAYS += ["%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%A, %d %B %Y"]
TIMES = [" %H:%M", "T%H:%M:%S", " %I:%M %p", " %H:%M:%S.%f", "T%H:%M:%SZ", " %H:%M:%S+05:30"]
CLEAR = [datetime(1999, 1, 31), datetime(1999, 2, 27), datetime(1999, 3, 25)]  # of one order only


def days(cells, trained_on=None, order=None):
    def table(cells):
        return replace(table_of({"when": cells}), date_order=order)

    features, _ = choose_columns(table(cells if trained_on is None else trained_on), Hints())
    assert features.columns[0].kind == "dates"
    return features.read(table(cells))[:, 0]


def since_1970(moments):
    return ((pd.to_datetime(moments) - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy()


@settings(derandomize=True, deadline=None)
@given(
    st.datetimes(datetime(1970, 1, 1), datetime(2060, 1, 1)),
    st.sampled_from(DAYS),
    st.sampled_from(TIMES),
)
def test_any_spelling(moment, day, time):
    moments = [moment.replace(second=0, microsecond=0), *CLEAR]
    found = days([*(each.strftime(day + time) for each in moments), "", "n/a"])
    np.testing.assert_allclose(found, since_1970([*moments, None, None]), rtol=1e-14)


def test_dates_that_are_stored_as_such_and_compact_ones():
    moments = pd.Series(pd.to_datetime([*CLEAR, None]))
    for cells in (
        moments,
        moments.dt.tz_localize("Asia/Tokyo"),
        moments.dt.date,
        [19990131, 19990227, 19990325, None],
        [19990131.0, 19990227.0, 19990325.0, np.nan],
    ):
        np.testing.assert_array_equal(days(cells), since_1970(moments.tolist()))


def test_a_day_and_a_month_that_could_be_swapped_are_not_guessed():
    cells = ["01/01/2024", "01/02/2024"]
    with pytest.raises(InputError, match=r"row 1.*1 February 2024 or 2 January 2024.*--date-order"):
        days(cells)
    assert [np.ptp(days(cells, order=order)) for order in ("dmy", "mdy")] == [31, 1]
    assert np.ptp(days(cells, trained_on=["31/01/2024", "01/02/2024"])) == 31
    with pytest.raises(InputError, match="--date-order"):
        days(cells, trained_on=CLEAR)


def test_a_short_year_that_may_come_first_is_not_guessed():
    cells = [f"24-01-{day}" for day in range(10, 20)]
    with pytest.raises(InputError, match="--date-order dmy or --date-order ymd"):
        days(cells)
    assert np.ptp(days(cells, order="ymd")) == 9


@pytest.mark.parametrize(
    ("cell", "cause"),
    [("01/31/2024", "day first"), ("soon", "not a date"), ("2024-13-01", "not a date")],
)
def test_a_bad_cell_is_named(cell, cause):
    with pytest.raises(InputError, match=f"'{cell}' is .*{cause}"):
        days([f"{day}/01/2024" for day in range(13, 30)] + [cell])
