"""Columns that say which row this is, and nothing about the patient. Names and values are judged together."""

import re
from collections.abc import Sequence
from math import isnan

import numpy as np

from bedside.data import Floats, listing, parse_number
from bedside.tables import limits
from bedside.tables.columns.codes import is_named_as_code
from bedside.tables.columns.column import Column, Setting

ROW_NUMBER = "It looks like a row number."
RECORD_ID = "It looks like a record id."
FREE_TEXT = "It looks like free text."

_PERSON = "patient|pat|pt|u?subj|subject|participant|person|member|individual|respondent|volunteer"
_RECORD = "record|case|row|encounter|sample|serial|study|nhs|chart|account"
_OCCASION = "admission|adm|hadm|stay|visit|enc|episode|claim|spell|accession|specimen"
_NUMBER_WORD = "id|no|nr|nbr|num|number|nummer|code|key|ref|hash"
_PATIENT_NAME = re.compile(
    rf"(.* )?({_PERSON}|nhs) ?({_NUMBER_WORD})|(.* )?(mrn|ssn)"
    r"|hospital (no|number)|p?id|patient|subject|participant"
)
# These are ids however few values they have.
_RECORD_NAME = re.compile(
    rf"{_PATIENT_NAME.pattern}|(.* )?({_RECORD}) ?({_NUMBER_WORD})|(.* )?(uuid|guid)"
    r"|row|row ?names?|seq ?no?|unnamed( column)? \d+|index level \d+"
)
_PLACE_NAME = re.compile(r"(.* )?(zip|zipcode|zip code|postcode|postal code|phone)")
# These need many values. Names are often run together, as `admissionid` is, but `opioid` is a word.
_ID_NAME = re.compile(
    rf"(?!.*(oid|[lq]uid|acid|lipid|covid|otid|paid|mid|lid|morbid|gravid|rapid|hybrid|mucid)$).*id"
    rf"|id .*|(.* )?(identifier|csn)|record|case|sample|idx|(({_PERSON}|full|last|first|sur) ?)?name"
    rf"|id ?({_NUMBER_WORD}|\d)|(hosp|trial|unit|fall|patienten) ?({_NUMBER_WORD})|upn|e?mpi|pseudonym"
    rf"|(?!pt$)({_PERSON})|{_PLACE_NAME.pattern}"
)
# `visit_no` may as well count a patient's visits, which predicts.
_COUNTED_NAME = re.compile(rf"(.* )?({_OCCASION}) ?({_NUMBER_WORD})")
# What R, pandas, SAS and people call their row numbers. The second kind could as well name a measurement.
_SOFTWARE_NAMES = frozenset(
    ["X", "X.1", "...1", "index", "level_0", "Obs", "_N_", "#", "No", "No.", "Nr", "Nr."]
)
_INDEX_NAME = re.compile(r"[xnv] ?1?|no|nr|num|number|index|obs|seq|line|s ?no?|sl no|order")
# With fewer rows, measurements may all differ, or be in order, by chance.
_ENOUGH_ROWS = 20
# Scores such as 3+4, and bands such as 50-59, have fewer levels than this.
_MAX_CODED = 20
_MARKED_NUMBER = re.compile(r"""[-+<>=("'$€£ ]*[0-9][0-9.,/ ]*[^0-9]{0,6}""")
_TOKEN = re.compile(r"(?=.*\d)[\w-]+")


def is_marked_number(word: str) -> bool:
    """A measurement with something added, such as `6.1 H`, `$40` or `120/80`."""
    return bool(_MARKED_NUMBER.fullmatch(word))


def names_a_patient(column: Column) -> bool:
    return bool(_PATIENT_NAME.fullmatch(column.words))


def names_someone(column: Column) -> bool:
    """Rows that share a postcode or a diagnosis are not one patient's."""
    return not (_PLACE_NAME.fullmatch(column.words) or is_named_as_code(column.words))


def are_tokens(texts: Sequence[str]) -> bool:
    """Such as `P0017`."""
    return sum(1 for text in texts if _TOKEN.fullmatch(text.strip())) > 0.9 * len(texts)


def looks_like_id(column: Column) -> bool:
    """For a column that the dictionary ignores, less is proof enough."""
    if column.kind == "category":
        return len(column.levels) >= _ENOUGH_ROWS and names_someone(column) and are_tokens(column.levels)
    if column.kind != "number" or not column.range or column.missing or column.range[0] not in (0, 1):
        return False
    # Numbered as they come, with each one's rows together.
    steps = np.diff(column.values)
    return column.range[1] >= _ENOUGH_ROWS and bool(((steps == 0) | (steps == 1)).all())


def _is_named_as_id(words: str, distinct: int, known: int) -> bool:
    # With few values, `admission_type_id` is a code for something real.
    has_many = distinct > 30 or 3 * distinct >= known
    return bool(
        _RECORD_NAME.fullmatch(words)
        or (has_many and _ID_NAME.fullmatch(words))
        or ((distinct > 200 or 2 * distinct > known) and _COUNTED_NAME.fullmatch(words))
    )


def why_not_a_measurement(column: Column, distinct: Floats, setting: Setting) -> str | None:
    """`distinct` is in order. Birth weights all differ too, so that alone proves nothing."""
    low = float(distinct[0])
    high = float(distinct[-1])
    count = len(distinct)
    if low < 0 or not low.is_integer() or not (distinct == np.floor(distinct)).all():
        return None
    known = len(column.values) - column.missing
    all_differ = count == known
    if all_differ and count >= 5:
        # From 1 to n, though the rows with no outcome have left holes.
        if (high - low + 1 == count and low <= 1) or (not column.missing and high <= setting.rows):
            return ROW_NUMBER
        # Counting on from 1001 is the same. A short run such as 40, 41, 42 may be ages.
        if low > 120 and count >= _ENOUGH_ROWS and (np.diff(column.values) == 1).mean() > 0.9:
            return ROW_NUMBER
    if setting.is_omic and not _RECORD_NAME.fullmatch(column.words):
        return None
    if _is_named_as_id(column.words, count, known):
        return RECORD_ID
    if count >= max(10, 0.95 * known) and (
        column.name in _SOFTWARE_NAMES
        or (_INDEX_NAME.fullmatch(column.words) and may_number_rows(column, distinct))
    ):
        return ROW_NUMBER
    is_long = low >= 1e6 and len(f"{low:.0f}") == len(f"{high:.0f}")
    return RECORD_ID if is_long and count >= _ENOUGH_ROWS and (distinct % 10).any() else None


def may_number_rows(column: Column, distinct: Floats) -> bool:
    """Whole numbers that nearly all differ, and are in order or closer together than chance would allow."""
    low = float(distinct[0])
    high = float(distinct[-1])
    known = len(column.values) - column.missing
    if (
        len(distinct) < max(_ENOUGH_ROWS, 0.95 * known)
        or (low > 2 and high <= 120)
        or high - low > 20 * known
    ):
        return False
    if not (distinct == np.floor(distinct)).all():
        return False
    steps = np.diff(column.values)
    # Sorting a file by its outcome leaves the row numbers rising within each class.
    in_order = min((steps < 0).sum(), (steps > 0).sum()) <= known // 50
    return bool(in_order or (len(distinct) == known and known**2 > 40 * (high - low)))


def why_not_a_category(column: Column, examples: Sequence[str], distinct: int, known: int) -> str | None:
    """`examples` are some of the column's distinct texts."""
    if distinct > 2 and _is_named_as_id(column.words, distinct, known):
        return RECORD_ID
    length = sum(len(text.split()) for text in examples) / len(examples)
    words = [] if column.exact else [text for text in examples if isnan(parse_number(text).with_decimal("."))]
    mixed = f"It mixes numbers with text such as {listing(words[:3])}. Write those as plain numbers."
    # In a long table a measurement repeats, so it would otherwise pass for a category of many levels.
    if distinct > _MAX_CODED and words and sum(map(is_marked_number, words)) > 0.8 * len(words):
        return mixed
    is_sparse = 2 * distinct > known and not (column.exact and is_named_as_code(column.words))
    if distinct == known >= 5 or (distinct > 10 and (is_sparse or length > 8)):
        if 0 < len(words) < 0.8 * len(examples):
            return mixed
        return FREE_TEXT if length > 1.5 else "Most rows have a value of their own, as with a record id."
    if distinct > limits.MAX_LEVELS:
        return f'It has more than {limits.MAX_LEVELS} levels. Merge some under "levels" in the dictionary.'
    return None
