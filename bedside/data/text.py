"""Numbers, units and names as they are written in messages and pages. Nothing here is escaped."""

import re
from collections.abc import Collection
from itertools import islice

_LONGEST_QUOTE = 60


def quote(text: str) -> str:
    shown = text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "…"
    # JSON can carry half a surrogate pair, which no response could encode.
    return "'" + shown.encode(errors="replace").decode() + "'"


def listing(texts: Collection[str], most: int = 12) -> str:
    shown = ", ".join(map(quote, islice(texts, most)))
    return shown if len(texts) <= most else f"{shown} and {len(texts) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


_RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹", "*^")


def number_text(value: float) -> str:
    """Every digit that the value has, so that a printed threshold picks the same patients."""
    return repr(float(value)).removesuffix(".0")


def percent_text(probability: float) -> str:
    """Never 0% or 100%."""
    if probability < 0.01:
        return "<1%"
    return ">99%" if probability > 0.99 else f"{probability:.0%}"


def unit_text(unit: str | None) -> str:
    """A UCUM unit as people write it: `mm[Hg]` is mmHg, and `a` is years."""
    spoken = {"a": "years", "mo": "months", "wk": "weeks", "d": "days", "Cel": "°C", "[degF]": "°F", "1": ""}
    spoken |= {"[lb_av]": "lb", "[in_i]": "in"}
    if not unit or unit in spoken:
        return spoken[unit or "1"]
    text = re.sub(r"\bu(?=(mol|g|[lL]|m|kat)\b)", "µ", unit.translate(str.maketrans("", "", "[]{}")))
    return re.sub(r"(?<=10)[*^]\d+|(?<=m)[23]\b", lambda power: power[0].translate(_RAISED), text)
