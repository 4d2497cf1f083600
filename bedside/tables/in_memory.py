"""Patients as Python holds them: one as a record, and several as a frame."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl

from bedside.data import StandardColumn, counted
from bedside.errors import BadInput
from bedside.tables.event_files.columns import NEEDED_COLUMNS, OPTIONAL_COLUMNS, find_columns
from bedside.tables.formats.frames import Frame, to_python_value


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


def events_of_patient(events: Any, renamed: Mapping[StandardColumn, str]) -> Sequence[Any]:
    """One patient's events as a list, from a list of them or from a frame."""
    if not isinstance(events, Frame):
        if not isinstance(events, list | tuple):
            raise TypeError(
                f"Give a patient's events as a list of dicts or a frame, not a {type(events).__name__}."
            )
        return events
    frame: Any = events
    names = list(frame.columns)
    places = find_columns(
        list(map(str, names)), renamed, NEEDED_COLUMNS[1:], ("subject_id", *OPTIONAL_COLUMNS)
    )
    columns = [frame[names[place]] for place in places.values()]
    if isinstance(frame, pl.DataFrame):
        cells = [(each.fill_nan(None) if each.dtype.is_float() else each).to_list() for each in columns]
    else:
        cells = [each.astype(object).where(each.notna(), None).tolist() for each in columns]
    return [dict(zip(places, row, strict=True)) for row in zip(*cells, strict=True)]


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
