"""Small tables for tests, and ways to save them."""

import csv
import io
import json
import random
import zipfile

import polars as pl
import xlsxwriter

from bedside.data.dictionary import Dictionary
from bedside.tables.cohort_reading import CohortReading
from bedside.tables.cohorts import load_cohort
from bedside.tables.options import reading_options


def ward(rows=60, seed=0, **more):
    """Columns by name. A keyword adds or replaces one: a short list is repeated, and None removes it."""
    draw = random.Random(seed)
    columns = {
        "age": [draw.randint(30, 90) for _ in range(rows)],
        "urea": [None if row % 10 == 4 else round(draw.uniform(2, 30), 1) for row in range(rows)],
        "coma": [draw.choice(["None", "None", "Stupor", "Coma"]) for _ in range(rows)],
        "died": ["yes" if row % 3 == 1 else "no" for row in range(rows)],
    }
    for name, cells in more.items():
        columns[name] = cells and [cells[row % len(cells)] for row in range(rows)]
    return {name: cells for name, cells in columns.items() if cells}


def as_rows(columns):
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def as_csv(rows, encoding="utf-8", **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue().encode(encoding)


def as_workbook(**sheets):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for place, row in enumerate(rows):
                sheet.write_row(place, 0, row)
    return content.getvalue()


def as_parquet(columns):
    content = io.BytesIO()
    pl.DataFrame(columns, strict=False).write_parquet(content)
    return content.getvalue()


def as_zip(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def as_json_lines(columns):
    names, *rows = as_rows(columns)
    return "".join(json.dumps(dict(zip(names, row, strict=True))) + "\n" for row in rows).encode()


def read_cohort(source, outcome, event=None, dictionary=None, **more):
    """The cohort and its report. `more` are the other fields of `CohortReading`."""
    cohort = load_cohort(
        source, CohortReading.of(outcome=outcome, event=event, dictionary=dictionary, **more)
    )
    return cohort, cohort.report


class Files:
    def __init__(self, folder):
        self._path = folder / "upload"

    def save(self, table):
        """Columns by name, text or bytes."""
        if isinstance(table, dict):
            table = as_csv(as_rows(table))
        self._path.write_bytes(table.encode() if isinstance(table, str) else table)
        return self._path

    def read(self, table, outcome="died", event=None, **entries):
        return read_cohort(
            self.save(table), outcome, event, Dictionary.model_validate({"variables": entries})
        )

    def read_as(self, table, outcome="died", **options):
        return read_cohort(self.save(table), outcome, options=reading_options(**options))


def variable(report, name):
    return next(entry for entry in report["variables"] if entry["name"] == name)


def findings(report, kind):
    return {
        finding["variable"]: finding["message"] for finding in report["findings"] if finding["kind"] == kind
    }


def cells_of(cohort, name, values=None):
    """A variable's values as numbers or level names, with None for what is unknown."""
    column = cohort.schema.columns[name]
    levels = cohort.schema.variables[column].levels
    cells = (cohort.values if values is None else values)[:, column].tolist()
    return [None if value != value else levels[int(value)] if levels else value for value in cells]


def questions(report):
    """The kind of each open question, by its variable."""
    return {question["variable"]: question["kind"] for question in report["questions"]}
