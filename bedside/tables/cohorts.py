"""From a hospital's table to a cohort, in three steps: read the values, suggest a plan, and apply it."""

from dataclasses import replace

from bedside.data import Cohort, NameLookup, plain_words, reads_as
from bedside.tables.applying import apply_plan
from bedside.tables.cohort_reading import CohortReading
from bedside.tables.files import Source, read_table
from bedside.tables.options import NO_READING_OPTIONS, ReadingOptions
from bedside.tables.reporting import cohort_report
from bedside.tables.suggest.suggestion import suggest
from bedside.tables.table import Table
from bedside.tables.values.columns import read_columns


def read_column_names(source: Source, options: ReadingOptions = NO_READING_OPTIONS) -> list[str]:
    return read_table(source, options=options).names


def load_cohort(source: Source, reading: CohortReading) -> Cohort:
    """The cohort in a file or a frame, with its report."""
    entries = reading.dictionary.variables
    stated = [name for name, entry in entries.items() if entry.kind == "code"]
    codes = NameLookup(stated)

    def keeps_text(name: str) -> bool:
        return reads_as("diagnosis code", plain_words(name)) or (
            bool(stated) and codes.find(name) is not None
        )

    return cohort_of(
        read_table(source, [reading.outcome, *entries], keeps_text, options=reading.options), reading
    )


def cohort_of(table: Table, reading: CohortReading) -> Cohort:
    """The cohort in a table, with its report. The table gives up its columns, to save memory."""
    reading.check()
    columns = read_columns(table, reading)
    plan = suggest(columns, reading)
    cohort, planned = apply_plan(columns, plan, reading)
    report = cohort_report(cohort, table, replace(columns, others=tuple(planned)), plan, reading.dictionary)
    return replace(cohort, report=report)
