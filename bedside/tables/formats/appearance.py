"""How a worksheet looks: merged cells, uncomputed formulas, and formats that change what a number shows.

The fast reader gives only the cells' values, so the readers of .xls and .xlsx add these.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Protocol, TypeAlias

Formatter: TypeAlias = Callable[[float], str]

# Those of the formats that a workbook names only by number (ECMA-376, part 1, 18.8.30).
BUILT_IN_FORMATS = {
    9: "0%",
    10: "0.00%",
    18: "h:mm AM/PM",
    19: "h:mm:ss AM/PM",
    20: "h:mm",
    21: "h:mm:ss",
    45: "mm:ss",
    46: "[h]:mm:ss",
    47: "mm:ss.0",
}
# Quoted or escaped text; padding; and a colour, condition or locale. [h] is elapsed time, so it stays.
_LITERAL = re.compile(r'"([^"]*)"|\\(.)|[_*].|\[(?![hms]+\])[^\]]*\]', re.IGNORECASE)
_CLOCK_PART = re.compile("h+|m+|s+|am/pm")
_SECONDS_IN = {"h": 3600, "m": 60, "s": 1}


class Area(NamedTuple):
    rows: range
    columns: range


@dataclass
class Appearance:
    """What one sheet shows beyond its cells' values. Rows and columns count from 0."""

    # By column, then row: cells that show other text than their value, such as 65% for 0.65.
    shown: defaultdict[int, dict[int, str]] = field(default_factory=lambda: defaultdict(dict))
    merged: list[Area] = field(default_factory=list)
    # By column: the rows of formulas that were saved without their results.
    uncomputed: defaultdict[int, list[int]] = field(default_factory=lambda: defaultdict(list))
    # The reader rounds a number to nine decimal places when it gives it as text.
    has_long_numbers: bool = True
    # By column: how many cells are shown as elapsed time.
    durations: Counter[int] = field(default_factory=Counter)

    def show(self, row: int, column: int, value: float, formatter: Formatter) -> None:
        """Record how a number's format shows it."""
        self.shown[column][row] = formatter(value)
        if formatter is _as_days:
            self.durations[column] += 1


class Book(Protocol):
    # The visible sheets' names, and the hidden ones'.
    visible: list[str]
    hidden: list[str]

    def sheet(self, name: str) -> tuple[bytes, Appearance]:
        """The workbook as the fast reader can take it, and how this sheet of it looks."""


def formatter_for(number_format: str) -> Formatter | None:
    """The function that shows a number in this Excel format, or None if the number itself will do.

    It will do for a format that only rounds or decorates it, and for a date.
    """
    pattern = _LITERAL.sub("", number_format).split(";")[0].lower()
    if "%" in pattern:
        return as_percentage
    if re.search(r"\[[hms]+\]", pattern):
        return _as_days
    if re.search("[hs]", pattern) and not re.search("[dy0#]", pattern.removesuffix(".0")):
        return partial(_as_time, number_format.replace("\\", "").lower(), pattern)
    if re.fullmatch(r"[^#?,e/.]*0[^#?,e/.]*0[^#?,e/.]*(\.0+)?", pattern):
        return partial(_padded, number_format.split(";")[0], pattern)
    return None


def as_percentage(value: float) -> str:
    return f"{value * 100:.14g}%"


def _as_days(days: float) -> str:
    """Elapsed time, as in [h]:mm, keeps its number: a unit is chosen for its whole column."""
    return repr(days)


def _as_time(number_format: str, pattern: str, days: float) -> str:
    """A number of days as a time of day."""
    seconds = round(days * 86_400)
    parts = _CLOCK_PART.findall(pattern)
    is_twelve_hour = "am/pm" in number_format
    figures = []
    for letters in parts[: len(parts) - is_twelve_hour]:
        amount = seconds // _SECONDS_IN[letters[0]]
        if letters[0] != "h":
            amount %= 60
        elif is_twelve_hour:
            amount = (amount - 1) % 12 + 1
        else:
            amount %= 24
        figures.append(f"{amount:0{len(letters)}}")
    return ":".join(figures) + ((" AM", " PM")[seconds // 43_200 % 2] if is_twelve_hour else "")


def _padded(number_format: str, pattern: str, value: float) -> str:
    """A number padded with zeros, as ids and codes are kept: 0000000, 000-00-0000, "MRN"0000 or 000.0."""
    whole, _, fraction = pattern.partition(".")
    if value < 0 or round(value, len(fraction)) != value:
        return repr(value).removesuffix(".0")
    if fraction:
        return f"{value:0{whole.count('0') + 1 + len(fraction)}.{len(fraction)}f}"
    digits = f"{value:0{whole.count('0')}.0f}"
    # The first zero of the format takes any digits that the others have no room for.
    first_digits = len(digits) - whole.count("0") + 1
    places = iter([digits[:first_digits], *digits[first_digits:]])
    return re.sub(
        f"{_LITERAL.pattern}|0",
        lambda found: next(places) if found[0] == "0" else found[1] or found[2] or "",
        number_format,
    )
