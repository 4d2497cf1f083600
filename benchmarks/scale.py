"""How time and memory grow with the cohort, on made-up patients."""

import gc
import json
import tempfile
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from bedside import read_cohort
from bedside.explain.warmup import warm_up
from bedside.methods import fit
from bedside.methods.catalogue import METHODS, parse_method
from bedside.tables.patients import read_patients
from benchmarks import memory
from benchmarks.harness import Row, main
from benchmarks.load import requests_per_second
from benchmarks.samples import with_gaps
from benchmarks.synthetic import OUTCOME, cohort_frame, write_cohort
from tests.deployment import WAIT, Deployment
from tests.unlimited import answer

_SPECS = (*METHODS, "blanket:structure=local")
_TALLER = ((9_000, 30), (90_000, 30), (900_000, 30))
_WIDER = ((200, 700), (200, 7_000))
_PATIENTS = 20


def measure(_data: Path) -> Iterator[Row]:
    warm_up()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for shapes in (_TALLER, _WIDER):
            yield from _growth(folder, shapes)
        yield from _upload_to_answer(folder / "tall", 1_000_000, 30, ("ensemble",), 3_000)
        yield from _upload_to_answer(folder / "wide", 500, 50_000, _SPECS, 4_000)
        yield _memory_over_many_patients(folder / "many")


def _growth(folder: Path, shapes: tuple[tuple[int, int], ...]) -> Iterator[Row]:
    costs = {shape: _costs(folder, *shape) for shape in shapes}
    for work in costs[shapes[0]]:
        for smaller, larger in pairwise(shapes):
            yield Row(
                f"{work}, {_size(*larger)}", costs[larger][work], _size(*smaller), costs[smaller][work], 15
            )


def _costs(folder: Path, rows: int, variables: int) -> dict[str, float]:
    omic = variables > rows
    cohort = read_cohort(write_cohort(folder / "cohort.csv", rows, variables, omic=omic), OUTCOME)
    new = write_cohort(folder / "patients.csv", _PATIENTS + 1, variables, seed=1, omic=omic)
    first, *patients = read_patients(new, cohort.schema, accept_extremes=True).values
    costs = {}
    for spec in _SPECS:
        method = parse_method(spec)
        start = time.perf_counter()
        predictor = fit(method, cohort)
        # Some indexes are built for the first answer, so it counts as fitting.
        answer(predictor, first)
        costs[f"`{spec}` fit"] = time.perf_counter() - start
        # The fit's garbage is not the answers' cost.
        gc.collect()
        start = time.perf_counter()
        for patient in patients:
            answer(predictor, patient)
        costs[f"`{spec}` answer"] = (time.perf_counter() - start) / _PATIENTS
    return costs


def _upload_to_answer(
    folder: Path, rows: int, variables: int, specs: tuple[str, ...], limit: int
) -> Iterator[Row]:
    frame = cohort_frame(rows, variables, omic=variables > rows)
    table = frame.write_csv().encode()
    patient = frame.drop(OUTCOME).row(0, named=True)
    del frame
    with Deployment(folder).serve() as deployment, memory.sampled(deployment.server.pid) as readings:
        api = deployment.admin
        start = time.perf_counter()
        cohort = api.upload(table, OUTCOME)["id"]
        for spec in specs:
            api.predict(api.fit(cohort, **parse_method(spec).model_dump()), patient)
        taken = time.perf_counter() - start
    methods = f"`{specs[0]}`" if len(specs) == 1 else "each method"
    yield Row(f"{_size(rows, variables)}, upload to first answer of {methods}", taken)
    yield Row("the same: peak memory of all the server's processes", max(readings), "limit", limit, 1, "MB")


def _memory_over_many_patients(folder: Path) -> Row:
    patients = with_gaps(cohort_frame(100_000, 30, seed=1).drop(OUTCOME).to_dicts(), 100_000)
    with Deployment(folder).serve() as deployment:
        api = deployment.admin
        model = api.fit(api.upload(cohort_frame(2_000, 30).write_csv(), OUTCOME)["id"], "ensemble")
        bodies = [
            json.dumps({"model": model, "patient": one, "accept_extremes": True}).encode() for one in patients
        ]
        held = []
        for half in (bodies[:50_000], bodies[50_000:]):
            headers = {"Authorization": f"Bearer {api.key}", **WAIT}
            requests_per_second(deployment.port, "/v1/predictions", headers, half, len(half))
            held.append(memory.megabytes(deployment.server.pid))
    return Row(
        "`ensemble`: memory after 100,000 different patients", held[1], "after 50,000", held[0], 1.05, "MB"
    )


def _size(rows: int, variables: int) -> str:
    return f"{rows:,} × {variables:,}"


if __name__ == "__main__":
    main(measure)
