"""LIBSVM's flags. Some, such as `-w-1 3`, are beyond Typer, so the words are read here."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from dualgap.core.errors import InputError

Kind = tuple[Callable[[float], bool], str]
Flags = Mapping[str, Sequence[Kind | None]]
"""What follows each flag: kinds of number, or None for the name of a file."""

_ANY: Kind = math.isfinite, "a number"
_POSITIVE: Kind = (lambda value: 0 < value < math.inf), "a number above 0"
_NOT_NEGATIVE: Kind = (lambda value: 0 <= value < math.inf), "a number of at least 0"
_SWITCH: Kind = (lambda value: value in (0, 1)), "0 or 1"
_CHOICE: Kind = (lambda value: value in range(5)), "0, 1, 2, 3 or 4"
TRAIN: Flags = {
    **dict.fromkeys("st", (_CHOICE,)),
    **dict.fromkeys("cmew", (_POSITIVE,)),
    **dict.fromkeys("gp", (_NOT_NEGATIVE,)),
    **dict.fromkeys("hb", (_SWITCH,)),
    "d": [(lambda value: 0 <= value < 2**31 and value % 1 == 0, "a whole number of at least 0")],
    "r": [_ANY],
    "n": [(lambda value: 0 < value <= 1, "a number above 0 and at most 1")],
    "v": [(lambda value: value >= 2 and value % 1 == 0, "a whole number of at least 2")],
    "q": [],
}
PREDICT: Flags = {"b": [_SWITCH], "q": []}
SCALE: Flags = {"l": [_ANY], "u": [_ANY], "y": [_ANY, _ANY], "s": [None], "r": [None]}


class Tool(NamedTuple):
    """One of LIBSVM's programs. `usage` names its files, with an optional one in brackets."""

    run: Callable[[dict[str, Any], list[Path]], None]
    flags: Flags
    usage: str

    def read(self, name: str, arguments: Sequence[str]) -> tuple[dict[str, Any], list[Path]]:
        """Return each flag's values, with the class weights as a dict under "w", and the files."""
        flags: dict[str, Any] = {}
        files: list[Path] = []
        words = iter(arguments)
        for word in words:
            if word == "--":
                files += map(Path, words)
            elif not word.startswith("-") or word == "-":
                files.append(Path(word))
            else:
                self._read_flag(name, word, words, flags)
        wanted = self.usage.split()[1:]
        if not sum("[" not in file for file in wanted) <= len(files) <= len(wanted):
            raise InputError(f"Usage: dualgap {name} {self.usage}")
        return flags, files

    def _read_flag(self, name: str, word: str, words: Iterator[str], flags: dict[str, Any]) -> None:
        letter, rest = word[1], word[2:]
        weighs = letter == "w" and rest.lstrip("+-").isdecimal() and len(rest) < 12
        if letter not in self.flags or not (weighs if letter == "w" else not rest):
            raise InputError(f"{word} is not a flag; see dualgap {name} --help.")
        values = [_value(word, next(words, None), kind) for kind in self.flags[letter]]
        if weighs:
            label, weights = _value(word, rest, _ANY), flags.setdefault("w", {})
            weights[label] = weights.get(label, 1) * values[0]
        else:
            flags[letter] = values[0] if len(values) == 1 else tuple(values)


def _value(flag: str, word: str | None, kind: Kind | None) -> Any:
    if word is None:
        raise InputError(f"{flag} needs a value.")
    if kind is None:
        return Path(word)
    try:
        value = float(word)
    except ValueError:
        value = math.nan
    if not kind[0](value):
        raise InputError(f"{flag} takes {kind[1]}, not {word!r}.")
    return value
