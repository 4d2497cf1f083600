"""Running the offline commands as a user would, but inside this process."""

import csv
import io
import json
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

from app import demo
from app.cli.main import run

DEMO = (demo.COHORT, "--outcome", demo.OUTCOME)


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out)))

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


def bedside(*arguments):
    out, err = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True), io.StringIO()
    code = 0
    with patch("sys.argv", ["bedside", *map(str, arguments)]), redirect_stdout(out), redirect_stderr(err):
        try:
            run()
        except SystemExit as stop:
            code = stop.code
    return Ran(code, out.buffer.getvalue().decode(), err.getvalue())


def read_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def write_rows(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def meets(row, conditions):
    """As someone with a spreadsheet would apply the conditions to a row of text."""

    def one(cell, condition):
        if "missing" in condition:
            return (cell == "") == condition["missing"]
        if cell == "":
            return False
        if "levels" in condition:
            return cell in condition["levels"]
        return condition.get("above", -float("inf")) < float(cell) <= condition.get("at_most", float("inf"))

    return all(one(row[condition["variable"]], condition) for condition in conditions)


def recount(rows, conditions):
    outcomes = [row[demo.OUTCOME] for row in rows if meets(row, conditions)]
    return {name: outcomes.count(name) for name in ("no", "yes")}
