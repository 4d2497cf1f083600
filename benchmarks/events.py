"""Variables from events: beside DuckDB, for one patient, and on 20 million events.

The data's `events/` holds `icu_events.parquet`, `icu_stays.csv` and `icu_dictionary.json`. Each measure runs
on one thread in a process of its own, and is timed in CPU seconds.
"""

import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from bedside.data import Dictionary, VariableEntry, window_days
from bedside.events.computing import Computed, compute
from bedside.events.definitions import Definitions
from bedside.events.listed import patient_events
from bedside.tables import as_dictionary, read_table
from bedside.tables.event_files.moments import read_moments
from bedside.tables.event_files.reading import read_events
from benchmarks.harness import ONE_THREAD, Row, main

REPEATS = 5
EVENTS = "icu_events.parquet"
STAYS = "icu_stays.csv"
COPIES = (3, 12)


def measure(data: Path) -> Iterator[Row]:
    source = data / "events"
    small = _in_own_process("beside_duckdb", source)
    yield Row("25 variables from 1.7 million events", small["ours"], "DuckDB", small["theirs"], 1)
    yield Row(f"One patient's 25 variables, from {small['events']:.0f} events", small["patient"])
    yield Row("Checking and sorting that patient's events", small["parsing"])
    events = pl.scan_parquet(source / EVENTS)
    stays = pl.scan_csv(source / STAYS)
    with TemporaryDirectory() as name:
        folder = Path(name)
        for copies in COPIES:
            _copied(stays, copies).sink_csv(folder / STAYS)
            _copied(events, copies).sink_parquet(folder / EVENTS)
            files = [folder / EVENTS]
            if copies == COPIES[-1]:
                files.append(folder / "events.csv")
                _copied(events, copies).sink_csv(files[-1], datetime_format="%F %T")
            millions = copies * events.select(pl.len()).collect().item() / 1e6
            for file in files:
                large = _in_own_process("at_scale", source, file)
                work = f"{millions:.0f} million events from {file.suffix}"
                yield Row(work, large["seconds"])
                yield Row(f"{work}: peak memory", large["megabytes"], "the limit", 4000, 1, "MB")


def _copied(rows: pl.LazyFrame, copies: int) -> pl.LazyFrame:
    return pl.concat(rows.with_columns(pl.col("subject_id") + copy * 10**7) for copy in range(copies))


def _in_own_process(job: str, *paths: Path) -> dict[str, float]:
    code = f"import sys, benchmarks.events as own; own.{job}(*map(own.Path, sys.argv[1:]))"
    command = [sys.executable, "-c", code, *map(str, paths)]
    done = subprocess.run(command, env=os.environ | ONE_THREAD, stdout=subprocess.PIPE, check=True)
    return dict(json.loads(done.stdout))


def _dictionary(source: Path) -> Dictionary:
    return as_dictionary(source / "icu_dictionary.json") or Dictionary()


def _ours(dictionary: Dictionary, stays: Path, events: Path) -> Computed:
    moments = read_moments(read_table(stays))
    definitions = Definitions(dictionary.variables, dictionary.outcome.eligible)
    return compute(definitions, read_events(events, moments.subjects, definitions.wants), moments)


def _fastest(*works: Callable[[], object], repeats: int = REPEATS) -> list[float]:
    """The least CPU time of each, over runs that take turns."""
    times = np.empty((repeats, len(works)))
    for repeat, place in np.ndindex(times.shape):
        start = time.process_time()
        works[place]()
        times[repeat, place] = time.process_time() - start
    return list(times.min(axis=0))


def beside_duckdb(source: Path) -> None:
    import duckdb

    dictionary = _dictionary(source)
    connection = duckdb.connect(config={"threads": 1})
    connection.sql("SET enable_progress_bar = false")
    query = _query(dictionary, source)
    ours = _ours(dictionary, source / STAYS, source / EVENTS)
    theirs = connection.sql(query).fetchnumpy()
    for name, values in ours.values.items():
        numbers = values.numbers if values.texts is None else values.texts == "yes"
        # The query leaves a count of nothing null.
        blank = 0 if dictionary.variables[name].take in ("count", "any") else np.nan
        np.testing.assert_allclose(np.ma.filled(theirs[name].astype(float), blank), numbers, atol=1e-6)
    seconds = _fastest(
        lambda: _ours(dictionary, source / STAYS, source / EVENTS), lambda: connection.sql(query).fetchnumpy()
    )

    stay = pl.read_csv(source / STAYS).row(1, named=True)
    own = pl.read_parquet(source / EVENTS).filter(subject_id=stay["subject_id"])
    request = (
        own.with_columns(pl.col("time").cast(pl.String)).to_dicts(),
        stay["prediction_time"],
        stay["stay_start"],
    )
    patient = patient_events(*request)
    one = _fastest(lambda: compute(ours.definitions, *patient), lambda: patient_events(*request), repeats=200)
    print(
        json.dumps(
            {
                "ours": seconds[0],
                "theirs": seconds[1],
                "patient": one[0],
                "parsing": one[1],
                "events": len(own),
            }
        )
    )


def at_scale(source: Path, events: Path) -> None:
    dictionary = _dictionary(source)
    _ours(dictionary, source / STAYS, source / EVENTS)
    (seconds,) = _fastest(lambda: _ours(dictionary, events.with_name(STAYS), events), repeats=1)
    print(
        json.dumps(
            {"seconds": seconds, "megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}
        )
    )


def _query(dictionary: Dictionary, source: Path) -> str:
    """Join the events to a table of rules, group by subject and variable, and pivot.

    That is several times as quick as one filtered aggregate for each variable.
    """
    entries = {name: entry for name, entry in dictionary.variables.items() if entry.codes}
    rules = ", ".join(
        _rule(code, place, entry) for place, entry in enumerate(entries.values()) for code in entry.codes
    )
    columns = ", ".join(
        f"max({_result(entry)}) FILTER (variable = {place}) AS {name}"
        for place, (name, entry) in enumerate(entries.items())
    )
    formulas = [f"{entry.formula} AS {name}" for name, entry in dictionary.variables.items() if entry.formula]
    # One number orders by time and then by value, which is far quicker than a struct.
    return f"""
        WITH windows AS (
            SELECT subject_id, variable, epoch(prediction_time) - epoch(time) AS ago,
                CASE WHEN numeric_value BETWEEN low AND high THEN numeric_value END AS value
            FROM '{source / EVENTS}'
            JOIN (VALUES {rules}) AS rules(code, variable, low, high, seconds) USING (code)
            JOIN '{source / STAYS}' USING (subject_id)
            WHERE time <= prediction_time AND if(seconds = 0, time >= stay_start, ago < seconds)
        ), tallies AS (
            SELECT subject_id, variable, count(*) AS events, count(value) AS kept, sum(value) AS total,
                min(value) AS lowest, max(value) AS highest, min(ago + 0 * value) AS near,
                max(ago + 0 * value) AS far, arg_max(value, value / 1e3 - ago) AS newest,
                arg_max(value, value / 1e3 + ago) AS oldest
            FROM windows GROUP BY ALL
        ), variables AS (SELECT subject_id, {columns} FROM tallies GROUP BY subject_id)
        SELECT variables.*, {", ".join(formulas)}
        FROM '{source / STAYS}' LEFT JOIN variables USING (subject_id) ORDER BY subject_id"""


def _rule(code: str, variable: int, entry: VariableEntry) -> str:
    has_limits = entry.min is not None and entry.take != "last"
    low, high = (entry.min, entry.max) if has_limits else (-1e99, 1e99)
    seconds = (window_days(entry.within) or 0) * 86_400
    return f"('{code}', {variable}, {low}::DOUBLE, {high}::DOUBLE, {seconds}::DOUBLE)"


def _result(entry: VariableEntry) -> str:
    return {
        "last": f"CASE WHEN newest BETWEEN {entry.min} AND {entry.max} THEN newest END",
        "first": "oldest",
        "min": "lowest",
        "max": "highest",
        "mean": "total / kept",
        "sum": "CASE WHEN kept = events THEN total END",
        "change": "CASE WHEN near < far THEN newest - oldest END",
        "count": "kept",
        "any": "sign(kept)",
    }[entry.take or "last"]


if __name__ == "__main__":
    main(measure)
