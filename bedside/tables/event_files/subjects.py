"""Subjects' ids, which one file may hold as numbers and another as text."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from bedside.data import MISSING_MARKS, clean_text
from bedside.events import Places

_WHOLE_NUMBER = re.compile(r"([0-9]+)\.0+")


def distinct_texts(cells: pl.Series) -> tuple[list[str], Places]:
    """A column's distinct cells as text, with "" for a blank, and each row's place among them."""
    if cells.dtype.is_float():
        whole = cells.cast(pl.Int64, strict=False)
        cells = whole.cast(pl.String).zip_with(
            (whole == cells).fill_null(False), cells.fill_nan(None).cast(pl.String)
        )
    # Polars' default categories are shared by the process, so their codes would not start from zero.
    categories = pl.Categories.random()
    coded = cells.cast(pl.String).fill_null("").cast(pl.Categorical(categories))
    return categories.to_series().fill_null("").to_list(), coded.to_physical().to_numpy().view(np.int32)


def subject_id(text: str) -> str:
    """An id as it is compared, or "" for none. A program that met a blank may have written 1001 as 1001.0."""
    if text.isdigit():
        return text
    text = clean_text(text)
    whole = _WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole else "" if text.lower() in MISSING_MARKS else text


def unpadded(subject: str) -> str:
    """The id as a column of numbers would hold it."""
    return subject.lstrip("0") or "0" if subject.isdigit() else subject


def lost_padding(one: Collection[str], other: Collection[str]) -> bool:
    """Whether one file's ids have leading zeros that the other's have all lost, and that tell none apart."""
    bare = [set(map(unpadded, ids)) for ids in (one, other)]
    are_padded = [own != set(ids) for own, ids in zip(bare, (one, other), strict=True)]
    return sum(are_padded) == 1 and len(bare[0]) == len(one) and len(bare[1]) == len(other)


def match_subjects(ids: Sequence[str], subjects: Sequence[str]) -> Places:
    """The place among the subjects of each of a file's distinct ids, or -1."""
    key = unpadded if lost_padding(ids, subjects) else str
    places = {key(subject): place for place, subject in enumerate(subjects)}
    return np.array([places.get(key(each), -1) for each in ids], np.int32)
