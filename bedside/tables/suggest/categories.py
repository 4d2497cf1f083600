"""Predictors that are to be read as categories, although their cells are numbers or very many codes."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from bedside.data import clean_text
from bedside.tables.plan import ColumnPlan
from bedside.tables.suggest.identifiers import MAX_CODES
from bedside.tables.values.column import Column, finding

_MAX_POOLED_LEVELS = 30
_MIN_ROWS_PER_LEVEL = 10
# The first three characters of such a code are its category in ICD-9 and ICD-10.
_HIERARCHICAL = re.compile(r"[A-Z]?\d{1,3}(\.?[0-9A-Z]{1,4})?")
_REST = "other"


def coded_numbers(column: Column) -> ColumnPlan | None:
    """The plan for whole numbers that are named as codes, such as `discharge_disposition_id`."""
    has_few = column.distinct <= MAX_CODES and column.known >= 3 * column.distinct
    if column.is_whole and has_few and column.entry.direction is None and column.is_named("coded"):
        predicate = 'is named as a code, so it is a category. If it is an amount, give it the kind "number".'
        return ColumnPlan(kind="category", findings=(finding(column.name, "codes", predicate),))
    return None


def as_category_if_coded(column: Column) -> Column:
    """The column as it will be read, so that codes are not judged by their order."""
    if column.entry.kind or not coded_numbers(column):
        return column
    positions = np.unique(column.values, return_inverse=True)[1]
    return replace(column, form="category", values=np.where(np.isnan(column.values), np.nan, positions))


def pooled_levels(column: Column) -> ColumnPlan | None:
    """The plan that keeps the commonest codes or prefixes of a column with too many, if some are common."""
    # Words with no digit may be people's names.
    if column.cells is None or 2 * sum(any(map(str.isdigit, text)) for text in column.examples) < len(
        column.examples
    ):
        return None
    lexicon = column.cells.lexicon
    entries, _, counts = column.cells.tally()
    known = ~lexicon.is_missing[entries]
    by_prefix = sum(bool(_HIERARCHICAL.fullmatch(text)) for text in column.examples) > 0.9 * len(
        column.examples
    )
    sizes: Counter[str] = Counter()
    for text, count in zip(lexicon.spellings(entries[known]), counts[known].tolist(), strict=True):
        code = clean_text(text)
        stem = code.partition(".")[0]
        # `38` is not the start of `380`.
        is_prefix = by_prefix and len(stem) >= 3
        sizes[f"{stem if '.' in code else stem[:3]}*" if is_prefix else code] += count
    ordered = sorted(sizes, key=lambda code: (-sizes[code], code))[:_MAX_POOLED_LEVELS]
    common = [code for code in ordered if sizes[code] >= _MIN_ROWS_PER_LEVEL and code not in column.marks]
    if not common:
        return None
    predicate = (
        f"has {column.distinct:,} different values. Its {len(common)} commonest "
        f'{"prefixes" if by_prefix else "values"} are levels, and the rest are "{_REST}". '
        'To choose others, give "levels" in the dictionary, such as {"428*": "heart failure", "*": "other"}.'
    )
    return ColumnPlan(
        kind="code" if column.exact or by_prefix else "category",
        levels={code: code.removesuffix("*") or code for code in common} | {"*": _REST},
        findings=(finding(column.name, "codes", predicate),),
    )
