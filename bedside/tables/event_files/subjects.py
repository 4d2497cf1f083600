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
    from bedside.kernels.event_rows import number_hashes

    if cells.dtype.is_float():
        whole = cells.cast(pl.Int64, strict=False)
        cells = whole.cast(pl.String).zip_with(
            (whole == cells).fill_null(False), cells.fill_nan(None).cast(pl.String)
        )
    texts = cells.cast(pl.String).fill_null("")
    # This is several times as quick as a cast to categories. Two of a million texts share a 64-bit hash
    # about once in 40 million files.
    places, firsts = number_hashes(texts.hash().to_numpy())
    return texts.gather(firsts).to_list(), places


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
    padded = [ids for ids in (one, other) if any(each[0] == "0" and each != unpadded(each) for each in ids)]
    return len(padded) == 1 and len(set(map(unpadded, padded[0]))) == len(padded[0])


def match_subjects(ids: Sequence[str], subjects: Sequence[str]) -> Places:
    """The place among the subjects of each of a file's distinct ids, or -1."""
    key = unpadded if lost_padding(ids, subjects) else str
    places = {key(subject): place for place, subject in enumerate(subjects)}
    return np.array([places.get(key(each), -1) for each in ids], np.int32)
