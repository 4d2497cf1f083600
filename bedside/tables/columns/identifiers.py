"""Columns that say which row this is, or when, and nothing about the patient."""

import re
from collections.abc import Sequence
from math import isnan

import numpy as np

from bedside.arrays import Floats
from bedside.cells import readings
from bedside.messages import listing

ROW_NUMBER = "It looks like a row number."
RECORD_ID = "It looks like a record id."
DATE = "It holds dates or times."
FREE_TEXT = "It looks like free text."

_WHO = "patient|pat|pt|u?subj|subject|participant|person|record|case|row|encounter|sample|serial|study"
_NUMBER_WORD = "id|no|nr|nbr|num|number|code|key"
# These are ids however few values they have.
_RECORD_NAME = re.compile(
    rf"(.* )?({_WHO}|nhs|chart|account) ?({_NUMBER_WORD})|(.* )?(mrn|uuid|guid|ssn)|hospital (no|number)"
    r"|p?id|patient|subject|participant|row|row ?names?|seqn|unnamed( column)? \d+"
)
_ID_NAME = re.compile(r"(.* )?(id|identifier|zip|zipcode|postcode|phone)|id .*|record|case|sample|idx")
_DATE_NAME = re.compile(r"\b(date|dt|dob|datum|fecha|born|timestamp)\b")
# These also name what was measured then, as in `wbc_admission`.
_OCCASION_NAME = re.compile(r"\b(visit|admitted|admission|discharged?)\b")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?|\d\d?[- ]?{_MONTH}[- ]?\d\d(\d\d)?"
    rf"|{_MONTH} \d\d?,? \d{{4}})([t ,:].*)?|(19|20)\d\d-(0\d|1[0-2])"
    r"|\d\d?:[0-5]\d:[0-5]\d.*|[0-2]\d:[0-5]\d",
    re.IGNORECASE,
)
# Spreadsheets count days from 1900. These are 1910, 1970, 1995 and 2040.
_SERIAL_BIRTH, _SERIAL_VISIT, _SERIAL_RECENT, _SERIAL_LAST = 3654, 25569, 34700, 51136
# With fewer rows, measurements may all differ, or be in order, by chance.
_ENOUGH_ROWS = 20
# Scores such as 3+4, and bands such as 50-59, have fewer levels than this.
_MOST_CODED = 20
_MARKED_NUMBER = re.compile(r"""[-+<>=("'$€£ ]*[0-9][0-9.,/ ]*[^0-9]{0,6}""")


def words_of(name: str) -> str:
    """`PatientID` and `patient_id` are both `patient id`."""
    return re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)).strip().lower()


def is_marked_number(word: str) -> bool:
    """A measurement with something added, such as `6.1 H`, `$40` or `120/80`."""
    return bool(_MARKED_NUMBER.fullmatch(word))


def _is_named_as_id(name: str, distinct: int, known: int) -> bool:
    words = words_of(name)
    # With few values, `admission_type_id` is a code for something real.
    has_many = distinct > 30 or 3 * distinct >= known
    return bool(_RECORD_NAME.fullmatch(words) or (has_many and _ID_NAME.fullmatch(words)))


def why_not_a_measurement(
    name: str, values: Floats, distinct: Floats, known: int, is_omic: bool
) -> str | None:
    """`distinct` is in order. Among thousands of genes, some pass for ids or dates by size alone."""
    low, high, count = float(distinct[0]), float(distinct[-1]), len(distinct)
    if low > _SERIAL_BIRTH and _are_dates(name, distinct, is_omic):
        return DATE
    if low < 0 or not low.is_integer() or not (distinct == np.floor(distinct)).all():
        return None
    all_differ = count == known
    if all_differ and low <= 1 and high - low + 1 == count >= 5:
        return ROW_NUMBER
    if _is_named_as_id(name, count, known):
        return RECORD_ID
    if count < _ENOUGH_ROWS or count < 0.95 * known:
        return None
    # A short run such as 40, 41, 42 may be ages.
    if low <= 2 or high > 120:
        steps = np.diff(values)
        # Sorting a file by its outcome leaves the row numbers rising within each class.
        in_order = min((steps < 0).sum(), (steps > 0).sum()) <= known // 50
        # So many measurements in so narrow a range would have had dozens of ties.
        crowded = known**2 > 40 * (high - low) and all_differ
        if crowded or (in_order and high - low < 20 * known):
            return ROW_NUMBER
    same_length = low >= 1e5 and len(f"{low:.0f}") == len(f"{high:.0f}")
    return RECORD_ID if same_length and all_differ and not is_omic and (distinct % 10).any() else None


def _are_dates(name: str, distinct: Floats, is_omic: bool) -> bool:
    low, high = distinct[0], distinct[-1]
    # As in 20240131, which HL7 follows with minutes or seconds.
    for scale in (1, 1e4, 1e6):
        if low // scale >= 19000101 and high // scale <= 20991231:
            days = distinct // scale
            return bool(((days % 100 <= 31) & (days // 100 % 100 <= 12)).all())
    words = words_of(name)
    if _DATE_NAME.search(words) or (low >= _SERIAL_VISIT and _OCCASION_NAME.search(words)):
        return bool(high <= _SERIAL_LAST or low >= 1e8)
    return bool(
        low >= _SERIAL_RECENT and high <= _SERIAL_LAST and len(distinct) >= _ENOUGH_ROWS and not is_omic
    )


def why_not_a_category(name: str, examples: Sequence[str], distinct: int, known: int) -> str | None:
    """`examples` are some of the column's distinct texts."""
    if sum(1 for text in examples if _DATE.fullmatch(text.strip())) > 0.8 * len(examples):
        return DATE
    if distinct > 2 and _is_named_as_id(name, distinct, known):
        return RECORD_ID
    length = sum(len(text.split()) for text in examples) / len(examples)
    words = [text for text in examples if isnan(readings(text).under("."))]
    mixed = f"It mixes numbers with text such as {listing(words[:3])}. Write those as plain numbers."
    # In a long table a measurement repeats, so it would otherwise pass for a category of many levels.
    if distinct > _MOST_CODED and words and sum(map(is_marked_number, words)) > 0.8 * len(words):
        return mixed
    if not (distinct == known >= 5 or (distinct > 10 and (2 * distinct > known or length > 8))):
        return None
    if 0 < len(words) < 0.8 * len(examples):
        return mixed
    return FREE_TEXT if length > 1.5 else "Most rows have a value of their own, as with a record id."
