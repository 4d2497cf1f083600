"""Columns of dates. They never predict, but an evaluation can be split by one."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from bedside.data import Floats, mentions
from bedside.tables.values.column import Column

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_WRITTEN = re.compile(
    rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?|\d\d?[- ]?{_MONTH}[- ]?\d\d(\d\d)?"
    rf"|{_MONTH} \d\d?,? \d{{4}})(?P<time>[t ,:].*)?|(19|20)\d\d-(0\d|1[0-2])"
    r"|\d\d?:[0-5]\d:[0-5]\d.*|[0-2]\d:[0-5]\d",
    re.IGNORECASE,
)
# The formats that a shape of date may have. Where two fit a whole column, its order is not known.
_FORMATS = {
    r"\d{4}([-/.])\d\d?\1\d\d?": ("%Y{0}%m{0}%d",),
    r"\d\d?([-/.])\d\d?\1\d{4}": ("%d{0}%m{0}%Y", "%m{0}%d{0}%Y"),
    r"\d\d?([-/.])\d\d?\1\d\d": ("%d{0}%m{0}%y", "%m{0}%d{0}%y"),
    r"\d\d?([- ]?)[A-Za-z]+\1\d{4}": ("%d{0}%B{0}%Y",),
    r"\d\d?([- ]?)[A-Za-z]+\1\d\d": ("%d{0}%B{0}%y",),
    r"[A-Za-z]+ \d\d?(,?) \d{4}": ("%B %d{0} %Y",),
    r"\d{4}(-)\d\d": ("%Y-%m",),
}
# Spreadsheets count days from 1900. These are 1970, 1995 and 2040.
_SERIAL_1970 = 25569
_SERIAL_RECENT = 34700
_SERIAL_LAST = 51136
# Days from 1840, 1900, 1960 or 1970 are larger than this, and years are smaller.
_MIN_DAYS = 3000
_STUDY_DAYS = 11 * 365


def are_written_dates(examples: Sequence[str]) -> bool:
    return sum(1 for text in examples if _WRITTEN.fullmatch(text.strip())) > 0.8 * len(examples)


def written_days(texts: pl.Series, examples: Sequence[str]) -> Floats | None:
    """Days since 1970, or None if the texts are not all of one plain format. Times of day are dropped."""
    match = next(filter(None, (_WRITTEN.fullmatch(text.strip()) for text in examples)))
    example = match[0].removesuffix(match["time"] or "")
    for shape, formats in _FORMATS.items():
        if parts := re.fullmatch(shape, example):
            if len(formats) > 1:
                # Read whole, or 28/03 would also be found to hold 8/03.
                texts = texts.str.strip_chars().str.replace("[Tt ,:].*", "")
            parsed = [
                texts.str.to_date(
                    each.format(parts[1]),
                    strict=False,
                    exact=len(formats) > 1,
                    cache=False,
                )
                for each in formats
            ]
            best, *rest = sorted(parsed, key=pl.Series.null_count)
            is_clear = all(other.null_count() > best.null_count() or other.equals(best) for other in rest)
            is_whole = best.null_count() <= 1 + 0.2 * len(texts)
            return best.to_physical().cast(pl.Float64).to_numpy() if is_clear and is_whole else None
    return None


def date_formats(text: str) -> tuple[list[str], str]:
    """The formats that the date at the start of a text may have, day first, and the text that follows."""
    for shape, formats in _FORMATS.items():
        if parts := re.match(rf"{shape}(?![-/.]?\d)", text):
            return [each.format(parts[1]) for each in formats], text[parts.end() :]
    return [], text


def are_numbered_dates(column: Column, distinct: Floats, is_omic: bool) -> bool:
    """Whether the numbers stand for dates. `distinct` is in order."""
    low = distinct[0]
    high = distinct[-1]
    if max(-low, high) < _MIN_DAYS:
        return False
    if _digits_scale(distinct):
        return True
    if is_omic:
        return False
    if any(mentions("date", words) for words in column.words):
        return bool(np.median(np.abs(distinct)) > _MIN_DAYS)
    if low >= 1e9 and column.is_named("timestamp"):
        return True
    if any(mentions("dated occasion", words) for words in column.words):
        return bool((low >= _SERIAL_1970 and high <= _SERIAL_LAST) or low >= 1e8)
    return len(distinct) >= 20 and may_be_study_days(distinct)


def may_be_study_days(distinct: Floats) -> bool:
    """Whether the numbers, which are in order, could be a spreadsheet's days within one study.

    Days are not rounded as sums of money and counts are.
    """
    is_recent = distinct[0] >= _SERIAL_RECENT and distinct[-1] <= _SERIAL_LAST
    return bool(is_recent and distinct[-1] - distinct[0] <= _STUDY_DAYS and (distinct % 10).any())


def numbered_days(values: Floats, distinct: Floats) -> Floats | None:
    """Days since 1970, or None where the day that they count from is not known."""
    if scale := _digits_scale(distinct):
        digits = values // scale
        day = pl.DataFrame({"y": digits // 10_000, "m": digits // 100 % 100}, nan_to_null=True)
        firsts = day.select(pl.date("y", pl.col("m").clip(1), 1).cast(pl.Float64)).to_series().to_numpy()
        return np.asarray(firsts + digits % 100 - 1)
    return values - _SERIAL_1970 if distinct[0] >= _SERIAL_1970 and distinct[-1] <= _SERIAL_LAST else None


def _digits_scale(distinct: Floats) -> float | None:
    """As in 20240131, which HL7 follows with minutes or seconds: what to divide by to drop those."""
    for scale in (1, 1e4, 1e6):
        if distinct[0] // scale >= 19000101 and distinct[-1] // scale <= 20991231:
            days = distinct // scale
            return scale if ((days % 100 <= 31) & (days // 100 % 100 <= 12)).all() else None
    return None
