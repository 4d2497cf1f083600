"""Small lists of events, and the values that definitions give them."""

from datetime import datetime, timedelta

import polars as pl

from bedside.data import Dictionary
from bedside.events.computing import compute
from bedside.events.definitions import Definitions
from bedside.events.listed import patient_events
from bedside.tables import read_table
from bedside.tables.event_files.moments import read_moments

NOW = datetime(2024, 3, 20, 12)


def ago(hours):
    return NOW - timedelta(hours=hours)


def event(hours, value=None, code="x", **more):
    field = "text_value" if isinstance(value, str) else "numeric_value"
    return {"time": None if hours is None else ago(hours), "code": code, field: value, **more}


def entries(variables):
    return Dictionary.model_validate({"variables": variables}).variables


def defined(variables, **more):
    return Definitions(entries(variables), **more)


def derive(events, stay_start=None, incomplete=None, **entry):
    """One patient's one variable, which by default is of the code `x`."""
    definitions = defined({"v": entry if "fhir" in entry else {"codes": ["x"], **entry}})
    return compute(definitions, *patient_events(events, NOW, stay_start), incomplete=incomplete).derivation(
        "v"
    )


def moments_of(subjects, times=None, **more):
    columns = {"subject_id": subjects, "prediction_time": times or [NOW] * len(subjects), **more}
    return read_moments(read_table(pl.DataFrame(columns), keeps_rows=True))
