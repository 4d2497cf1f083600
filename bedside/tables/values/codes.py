"""Columns whose cells look like numbers, or like one word, but are codes in which every character counts."""

import re
from collections.abc import Sequence
from itertools import pairwise

from bedside.data import fold_case, plain_words, reads_as
from bedside.tables.decimals import DecimalMarks
from bedside.tables.values.column import Draft

_ICD_9 = re.compile(r"(\d{1,3}|V\d\d|E\d{3})(\.?\d{1,2})?")
_DIGITS = re.compile(r"\d+(\.\d+)?")
_CHOICES = re.compile(r"[1-9]?\d(, ?[1-9]?\d)*")
_ALLELES = re.compile(r"(?:([a-z])/?\1 ?)+")


def why_codes(draft: Draft, texts: Sequence[str], decimals: DecimalMarks) -> str | None:
    """`texts` are the column's distinct values, or many of them, tidied."""
    numbers = [text for text in texts if _DIGITS.fullmatch(text)]
    is_named = reads_as("diagnosis code", plain_words(draft.name))
    if is_named and 2 * sum(len(text) > 2 for text in numbers) > len(texts):
        return "its name says so"
    letters = sum(text.startswith(("V", "E")) for text in texts)
    if letters and len(numbers) > letters and all(map(_ICD_9.fullmatch, texts)):
        return "they look like those of ICD-9"
    if _has_own_zeros([text.partition(".")[0] for text in numbers]):
        return "some begin with a zero that is not padding"
    if _are_choices(texts, decimals):
        return "cells such as 1,2 list the boxes that were ticked"
    if _are_genotypes(texts):
        return "genotypes differ by their case"
    return None


def _has_own_zeros(wholes: Sequence[str]) -> bool:
    """Padding brings all numbers to one width. A lone zero before one digit is only how 01 is typed."""
    padded = any(len(whole) > 2 and whole[0] == "0" for whole in wholes)
    return padded and len({len(whole) for whole in wholes}) > 1


def _are_choices(texts: Sequence[str], decimals: DecimalMarks) -> bool:
    if not any("," in text for text in texts) or not all(map(_CHOICES.fullmatch, texts)):
        return False
    cells = [[int(part) for part in text.split(",")] for text in texts]
    if any(len(set(cell)) < len(cell) for cell in cells):
        return False
    if any(len(cell) > 2 for cell in cells):
        return True
    alone = {cell[0] for cell in cells if len(cell) == 1}
    are_lists = all(alone.issuperset(cell) or all(a < b for a, b in pairwise(cell)) for cell in cells)
    return are_lists and decimals.commas_are_out_of_place()


def _are_genotypes(texts: Sequence[str]) -> bool:
    """`AA`, `Aa` and `aa`. Beside `AG` and `GG`, or `White` and `Asian`, a lone `aa` is a slip."""
    pairs = [text for text in texts if _ALLELES.fullmatch(text.lower())]
    if len(pairs) < 2 or len(set(map(fold_case, pairs))) > 1:
        return False
    return len(pairs) > 2 or len(pairs) == len(texts)
