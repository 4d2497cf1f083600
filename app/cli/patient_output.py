"""Scored patients on standard output, in the file's order."""

import polars as pl

from app.cli.files import print_bytes
from app.cli.options import Format
from app.cli.result_text import event_text, show_result
from app.cli.scoring import Scoring, in_chunks
from app.cli.terminal import Page, notice, printable
from bedside.tables.export import scored_rows, to_csv, to_json_lines
from bedside.tables.patients import PatientFile
from bedside.wording import percent_text

_MOST_EXPLAINED_AS_TEXT = 25
_PROBABILITIES_IN_A_CHUNK = 10_000
_RESULTS_IN_A_CHUNK = 200


def print_patients(scoring: Scoring, file: PatientFile, output: Format, workers: int | None) -> None:
    if output is Format.CSV:
        _print_csv(scoring, file, workers)
    elif output is Format.JSON:
        _print_json(scoring, file, workers)
    elif len(file.errors) <= _MOST_EXPLAINED_AS_TEXT or scoring.asks_next:
        _show_evidence(scoring, file, workers)
    else:
        notice(f"Over {_MOST_EXPLAINED_AS_TEXT} patients get a line each. --format json has their evidence.")
        _show_lines(scoring, file, workers)


def _print_csv(scoring: Scoring, file: PatientFile, workers: int | None) -> None:
    classes = scoring.cohort.schema.outcome.classes
    for rows, done in in_chunks(scoring.probabilities, len(file.errors), _PROBABILITIES_IN_A_CHUNK, workers):
        table = scored_rows(file.passthrough[rows], classes, done, file.errors[rows])
        print_bytes(to_csv(table, header=rows.start == 0))


def _print_json(scoring: Scoring, file: PatientFile, workers: int | None) -> None:
    for rows, lines in in_chunks(scoring.json_lines, len(file.errors), _RESULTS_IN_A_CHUNK, workers):
        if file.passthrough.width:
            # Spliced as bytes, since the workers have done the costly encoding.
            own = to_json_lines(file.passthrough[rows]).splitlines()
            lines = [b'{"columns":%b,%b' % (cells, line[1:]) for cells, line in zip(own, lines, strict=True)]
        print_bytes(b"\n".join(lines) + b"\n")


def _show_evidence(scoring: Scoring, file: PatientFile, workers: int | None) -> None:
    page = Page()
    for rows, results in in_chunks(scoring.results, len(file.errors), _RESULTS_IN_A_CHUNK, workers):
        for title, result in zip(_titles(scoring, file, rows), results, strict=True):
            if isinstance(result, str):
                page.heading(f"{title}: refused")
                page.line(result, 2)
            else:
                show_result(page, title, result, scoring.cohort.schema)


def _show_lines(scoring: Scoring, file: PatientFile, workers: int | None) -> None:
    outcome = scoring.cohort.schema.outcome
    Page().heading(f"Probability that {event_text(outcome)}")
    for rows, done in in_chunks(scoring.probabilities, len(file.errors), _PROBABILITIES_IN_A_CHUNK, workers):
        lines = (
            f"{'':4}  {title} was refused. {error}" if error else f"{percent_text(risk):>4}  {title}"
            for title, error, risk in zip(
                _titles(scoring, file, rows),
                file.errors[rows],
                done[:, outcome.event_index].tolist(),
                strict=True,
            )
        )
        print(printable("\n".join(lines)))


def _titles(scoring: Scoring, file: PatientFile, rows: slice) -> list[str]:
    """Patients are numbered from 1. The first column that is not the model's is usually their id."""
    titles = [f"Patient {row + 1:,}" for row in range(len(file.errors))[rows]]
    own = file.passthrough[rows].select(pl.exclude(scoring.cohort.schema.outcome.name))
    if not own.width:
        return titles
    ids = own.to_series()
    return [
        f"{title} ({ids.name} {cell})" if cell else title for title, cell in zip(titles, ids, strict=True)
    ]
