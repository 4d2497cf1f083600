"""What a piece of text means: a gap, a number or a level. Cohorts and patients are read by the same rules."""

import re
import unicodedata
from collections.abc import Iterable
from math import isfinite, isnan, nan
from typing import NamedTuple

from bedside.wording import number_text, unit_text

# In lower case. "None", "No", "Never" and "Unknown" are findings, so they are not here.
MISSING = frozenset(
    ["", "na", "n/a", "nan", "null", "?", ".", "<na>", "\\n", "#n/a", "#div/0!", "#value!", "#ref!", "#num!"]
)

# Polars matches whole columns against these too, so they keep to syntax that Python and Rust share.
INVISIBLE = "[\x00-\x08\x0e-\x1f\x7f\u00ad\u200b\u200e\u200f\u2060\ufeff]"
MINUS = "[−–]"
GROUPING = {".": "[, '’]", ",": "[. '’]"}
NUMBER = {
    mark: rf"^[+-]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{grouping}[0-9]{{3}})+)(?:\{mark}[0-9]*)?|\{mark}[0-9]+)"
    r"(?:[eE][+-]?[0-9]+)?$".replace(r"\,", ",")
    for mark, grouping in GROUPING.items()
}
# Sums of squares of larger numbers overflow, and nothing in medicine is measured in them.
LARGEST = 1e100
# A float holds every whole number of this many digits. Longer ones are codes.
EXACT_DIGITS = 15

_BOUND = re.compile(r"(<=?|>=?|≤|≥) ?(.+)")
TRUTHS = {"yes": True, "y": True, "true": True, "no": False, "n": False, "false": False}


class Readings(NamedTuple):
    """A text's value under each decimal mark, or NaN. `1,234` has two; `1,5` and `1.5` have one."""

    point: float
    comma: float

    @property
    def in_doubt(self) -> bool:
        return self.point < self.comma or self.point > self.comma

    def under(self, mark: str | None) -> float:
        """The reading with this mark if there is one, or else the other."""
        first, second = (self.comma, self.point) if mark == "," else self
        return second if isnan(first) else first


def tidy(text: str) -> str:
    """The text as it is shown: without stray spaces or invisible characters."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", re.sub(INVISIBLE, "", text))
    return " ".join(text.split())


def fold(text: str) -> str:
    """The text as it is compared: also without case, or the width of its letters."""
    if text.isascii() and text.isalnum():
        return text.lower()
    return tidy(unicodedata.normalize("NFKC", text)).casefold()


def readings(text: str) -> Readings:
    text = re.sub(MINUS, "-", fold(text))
    return Readings(_reading(text, "."), _reading(text, ","))


def _reading(text: str, mark: str) -> float:
    if not re.match(NUMBER[mark], text):
        return nan
    value = float(re.sub(GROUPING[mark], "", text).replace(",", "."))
    return value if abs(value) <= LARGEST else nan


def split_number(text: str, unit: str | None) -> tuple[str, str]:
    """Take `<0.5 mg/dL` apart into `<` and `0.5`. Only the variable's own unit may follow a number."""
    text = fold(text)
    if unit:
        for spelling in (fold(unit_text(unit)), fold(unit)):
            if spelling and not spelling[0].isdigit() and text.endswith(spelling):
                text = text.removesuffix(spelling).rstrip() or text
                break
    if bound := _BOUND.fullmatch(text):
        return "<" if bound[1][0] in "<≤" else ">", bound[2]
    # As ages are given to hide the oldest patients.
    if text.endswith("+") and text[:-1].isdigit():
        return ">", text[:-1]
    return "", text


def level_number(text: str) -> float:
    """The number that a level stands for, or NaN."""
    both = readings(text)
    value = nan if both.in_doubt and "," in text else both.under(".")
    # Adding zero turns -0 into 0.
    return value + 0.0 if abs(value) < 10**EXACT_DIGITS else nan


def level_key(text: str) -> str:
    """Spellings of one level share a key: `Male` and `male.`, or `1` and `1.0`."""
    value = level_number(text)
    if isfinite(value):
        return number_text(value)
    folded = fold(text)
    return folded.removesuffix(".") or folded


class Levels:
    """Finds a level, or a class, however it is spelt."""

    def __init__(self, levels: Iterable[str]) -> None:
        self._exact = {level: position for position, level in enumerate(levels)}
        self._keys = {level_key(level): position for level, position in self._exact.items()}
        # "true" may stand for yes or for 1. A digit never stands for a word: in many codings 1 means no.
        truths = [(TRUTHS | {"1": True, "0": False}).get(key) for key in self._keys]
        if len(truths) == 2 and set(truths) == {True, False}:
            self._keys = {word: truths.index(truth) for word, truth in TRUTHS.items()} | self._keys

    def find(self, text: str) -> int | None:
        position = self._exact.get(text)
        return self._keys.get(level_key(text)) if position is None else position
