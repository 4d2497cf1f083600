"""The Excel number formats under which a cell shows something other than the number that it holds."""

import re
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

Show: TypeAlias = Callable[[float], str]

# Those of the formats that a workbook names only by number (ECMA-376, part 1, 18.8.30).
BUILT_IN = {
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
_CLOCK_PART = re.compile(r"\[?(?:h+|m+|s+)\]?|am/pm")
_SECONDS_IN = {"h": 3600, "m": 60, "s": 1}


def way_to_show(number_format: str) -> Show | None:
    """None for a format that only rounds or decorates a number, and for a date."""
    pattern = _LITERAL.sub("", number_format).split(";")[0].lower()
    if "%" in pattern:
        return as_percentage
    if re.search("[hs]", pattern) and not re.search("[dy0#]", pattern.removesuffix(".0")):
        return partial(_as_time, number_format.replace("\\", "").lower(), pattern)
    if re.fullmatch(r"[^#?,e/.]*0[^#?,e/.]*0[^#?,e/.]*(\.0+)?", pattern):
        return partial(_padded, number_format.split(";")[0], pattern)
    return None


def as_percentage(value: float) -> str:
    return f"{value * 100:.14g}%"


def _as_time(number_format: str, pattern: str, days: float) -> str:
    seconds = round(days * 86_400)
    parts = _CLOCK_PART.findall(pattern)
    has_halves = "am/pm" in number_format
    figures = []
    for part in parts[: len(parts) - has_halves]:
        letters = part.strip("[]")
        amount = seconds // _SECONDS_IN[letters[0]]
        if letters == part:
            amount = (
                amount % 60 if letters[0] != "h" else (amount - 1) % 12 + 1 if has_halves else amount % 24
            )
        figures.append(f"{amount:0{len(letters)}}")
    return ":".join(figures) + ((" AM", " PM")[seconds // 43_200 % 2] if has_halves else "")


def _padded(number_format: str, pattern: str, value: float) -> str:
    """As ids and codes are kept: 0000000, 000-00-0000, "MRN"0000 or 000.0."""
    whole, _, fraction = pattern.partition(".")
    if value < 0 or round(value, len(fraction)) != value:
        return repr(value).removesuffix(".0")
    if fraction:
        return f"{value:0{whole.count('0') + 1 + len(fraction)}.{len(fraction)}f}"
    digits = f"{value:0{whole.count('0')}.0f}"
    # The first zero of the format takes any digits that the others have no room for.
    spare = len(digits) - whole.count("0") + 1
    places = iter([digits[:spare], *digits[spare:]])
    return re.sub(
        f"{_LITERAL.pattern}|0",
        lambda found: next(places) if found[0] == "0" else found[1] or found[2] or "",
        number_format,
    )
