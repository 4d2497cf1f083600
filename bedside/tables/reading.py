"""Reading a cohort, for the Python API and the command line."""

import json
import warnings
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from bedside.data import Cohort, Dictionary
from bedside.errors import BadInput, ReadingWarning
from bedside.tables.cohort_reading import CohortReading
from bedside.tables.cohorts import load_cohort
from bedside.tables.dictionaries import read_dictionary
from bedside.tables.event_files.reading import EventSources, ReadingProgress
from bedside.tables.files import Source
from bedside.tables.formats.frames import to_python_value
from bedside.tables.limits import MAX_DICTIONARY_BYTES
from bedside.tables.options import reading_options


def read_cohort(
    source: Source,
    outcome: str,
    *,
    event: str | int | None = None,
    events: EventSources | None = None,
    draft: bool = True,
    dictionary: Mapping[str, Any] | Dictionary | str | PathLike[str] | None = None,
    group: str | None = None,
    no_group: bool = False,
    time: str | None = None,
    horizon: float | Iterable[float] | None = None,
    censored: str | int | Iterable[str | int] | None = None,
    sheet: str | int | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    progress: ReadingProgress | None = None,
) -> Cohort:
    """Read a table of past patients, one to a row.

    Args:
        source: A file's path, or a pandas or Polars frame.
        outcome: The column to predict. With `time`, it holds each patient's status.
        event: The class whose risk is reported. By default the one that reads as harmful or positive.
        events: Timed events to compute variables from: a path or a frame, or several. The table then has
            `subject_id` and `prediction_time`. If no variable is defined on them, some are drafted.
        draft: With False, none are drafted. That suits a cohort to validate or recalibrate on, whose
            variables the model defines.
        dictionary: Labels, kinds, units and limits: a dict, or the path of a JSON file.
        group: A column whose rows stay together in a fold. By default an id that repeats.
        no_group: Treat every row as a different patient.
        time: The column of follow-up times, for a time to an event.
        horizon: When to give risks for, in the unit of `time`. Of several, the first is the main one.
        censored: The status that means "no event when last seen", or several.
        sheet: A workbook's sheet, by name or by its place from 1.
        separator: The character between cells.
        encoding: The text's encoding.
        header_row: The row that names the columns, from 1; or 0 for none.
        progress: Is told the share of the events that has been read, from 0 to 1.

    Returns:
        The cohort. Its `report` says how each column was read, and what deserves a second look.

    Warns:
        ReadingWarning: For each of the report's open `questions`.

    Raises:
        BadInput: The table cannot be used. The message names the cause.

    Example:
        >>> cohort = bedside.read_cohort("ward.xlsx", outcome="died", sheet="2024")
        >>> cohort.report["classes"]
        {'no': 2841, 'yes': 159}
    """
    reading = CohortReading.of(
        outcome=outcome,
        event=None if event is None else str(event),
        dictionary=as_dictionary(dictionary),
        group=group,
        no_group=no_group,
        time=time,
        horizons=_horizons(horizon),
        censored=_statuses(censored),
        options=reading_options(sheet, separator, encoding, header_row),
    )
    cohort = load_cohort(source, reading, events, progress, draft)
    for question in cohort.report["questions"] if cohort.report else ():
        warnings.warn(question["message"], ReadingWarning, stacklevel=2)
    return cohort


def _statuses(given: str | int | Iterable[str | int] | None) -> str | tuple[str, ...] | None:
    if isinstance(given, Iterable) and not isinstance(given, str):
        return tuple(map(str, given))
    return None if given is None else str(given)


def _horizons(given: float | Iterable[float] | None) -> tuple[object, ...] | None:
    # The text "365" is one horizon, and not 3, 6 and 5.
    if isinstance(given, Iterable) and not isinstance(given, str):
        return tuple(given)
    return None if given is None else (given,)


def as_dictionary(given: Mapping[str, Any] | Dictionary | str | PathLike[str] | None) -> Dictionary | None:
    """The dictionary that a mapping or a JSON file holds."""
    if given is None or isinstance(given, Dictionary):
        return given
    if isinstance(given, Mapping):
        return read_dictionary(json.dumps(dict(given), default=to_python_value))
    try:
        with Path(given).open("rb") as file:
            return read_dictionary(file.read(MAX_DICTIONARY_BYTES + 1))
    except OSError as error:
        raise BadInput(f"Cannot read {given}: {error.strerror}.", "dictionary") from None
