"""Patients as Python holds them: one as a record, and several as a frame."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import polars as pl

from bedside.data import StandardColumn, counted
from bedside.errors import BadInput
from bedside.events import SEVERAL_SUBJECTS, Events, Moments, check_event_count, patient_events
from bedside.tables.event_files.columns import NEEDED_COLUMNS, OPTIONAL_COLUMNS, find_columns
from bedside.tables.event_files.reading import read_events
from bedside.tables.formats.frames import Frame, to_python_value

_SUBJECT = "patient"


def record_of(patient: Any) -> dict[str, object]:
    """One patient's values by name, from a dict, a named tuple, a pandas row or a frame of one row."""
    if isinstance(patient, Frame):
        if patient.shape[0] != 1:
            rows = counted(patient.shape[0], "row")
            raise BadInput(f"The frame has {rows}. Give one patient's row, or use predict.", "patient")
        frame: Any = patient
        named = ((cells.name, cells) for cells in frame) if isinstance(frame, pl.DataFrame) else frame.items()
        patient = {name: cells.to_numpy()[0] for name, cells in named}
    elif hasattr(patient, "_asdict"):
        patient = patient._asdict()
    if not hasattr(patient, "items"):
        raise TypeError(
            f"Give a patient as a dict of values, or a frame's row, not a {type(patient).__name__}."
        )
    return {str(name): to_python_value(value) for name, value in patient.items()}


def events_of_patient(
    events: Any,
    renamed: Mapping[StandardColumn, str],
    record: Mapping[str, Any],
    prediction_time: datetime | str | None,
    stay_start: datetime | str | None,
) -> tuple[Events, Moments]:
    """One patient's events and moment. A frame, or dicts with the files' own names, is read as a file is."""
    if not isinstance(events, Frame | list | tuple):
        raise TypeError(
            f"Give a patient's events as a list of dicts or a frame, not a {type(events).__name__}."
        )
    prediction_time = prediction_time or record.get(renamed.get("prediction_time", "prediction_time"))
    stay_start = stay_start or record.get(renamed.get("stay_start", "stay_start"))
    listed: Any = events
    check_event_count(len(listed))
    if not isinstance(events, Frame):
        own_names = set(renamed.values()).difference(NEEDED_COLUMNS, OPTIONAL_COLUMNS)
        if not (events and isinstance(events[0], Mapping) and own_names.intersection(events[0])):
            return patient_events(events, prediction_time, stay_start)
        listed = frame_of(events)
    _, moments = patient_events([], prediction_time, stay_start)
    moments = replace(moments, subjects=[_SUBJECT])
    return read_events(_of_one_subject(listed, renamed), moments.subjects), moments


def _of_one_subject(frame: Any, renamed: Mapping[StandardColumn, str]) -> Any:
    """The frame's standard columns under their standard names, with a stand-in for the subject's id."""
    names = list(frame.columns)
    places = find_columns(
        list(map(str, names)), renamed, NEEDED_COLUMNS[1:], ("subject_id", *OPTIONAL_COLUMNS)
    )
    columns = {column: frame[names[place]] for column, place in places.items()}
    is_polars = isinstance(frame, pl.DataFrame)
    if (ids := columns.pop("subject_id", None)) is not None and (
        ids.drop_nulls().n_unique() if is_polars else ids.nunique()
    ) > 1:
        raise BadInput(SEVERAL_SUBJECTS, "events")
    if is_polars:
        return pl.DataFrame(columns).with_columns(subject_id=pl.lit(_SUBJECT))
    return type(frame)(columns).assign(subject_id=_SUBJECT)


def frame_of(patients: Any) -> pl.DataFrame:
    """A frame of one patient's record, of a list of records, or of a dict of columns."""
    if isinstance(patients, Mapping) and patients and all(map(_is_column, patients.values())):
        if len(set(map(len, patients.values()))) > 1:
            raise BadInput("The columns differ in length.", "patients")
        records = [
            record_of(dict(zip(patients, row, strict=True))) for row in zip(*patients.values(), strict=True)
        ]
    elif hasattr(patients, "items") or hasattr(patients, "_asdict"):
        records = [record_of(patients)]
    elif isinstance(patients, list | tuple):
        records = list(map(record_of, patients))
    else:
        raise TypeError(
            f"Give a path, a pandas or Polars frame, or dicts of values, not a {type(patients).__name__}."
        )
    names = dict.fromkeys(name for record in records for name in record)
    if not names:
        raise BadInput("No patient has a value.", "patients")
    return pl.DataFrame([_column(name, [record.get(name) for record in records]) for name in names])


def _is_column(value: object) -> bool:
    return isinstance(value, list | tuple | range | pl.Series) or bool(getattr(value, "ndim", 0) == 1)


def _column(name: str, values: Sequence[object]) -> pl.Series:
    """The values under their one type, or else as text, so that none is coerced into another."""
    values = [None if isinstance(value, float) and np.isnan(value) else value for value in values]
    known = [value for value in values if value is not None]
    if known and all(isinstance(value, timedelta) for value in known):
        return pl.Series(name, values, pl.Duration("us"))
    kinds = set(map(type, known))
    if kinds == {bool} or (kinds <= {int, float} and all(abs(value) < 2**53 for value in known)):  # type: ignore[arg-type]
        return pl.Series(name, values, pl.Float64 if float in kinds else None)
    return pl.Series(name, [None if value is None else str(value) for value in values], pl.String)
