"""Every method through every interface, on a small, a large, a wide, a made-up and a timed cohort.

Each figure is what one user waits, with the client's own work included. Every patient has different gaps.
"""

import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import polars as pl

from app.ehr.examples import HOOK_CALL
from bedside import read_cohort
from bedside.methods.catalogue import METHODS, parse_method
from benchmarks.harness import amount, seconds
from benchmarks.samples import OUTCOME, split, with_gaps
from benchmarks.synthetic import write_cohort
from tests.app.ehr.resources import bundle, concept, observation, patient, quantity
from tests.deployment import WAIT, Deployment, body

_SPECS = (*METHODS, "blanket:structure=local")
_FOLLOW_UP = {"time": "time", "horizon": "180"}
_CALLS = 15
_BATCH_CELLS = 300_000
_BOUND = 10
_CODES = "urn:bedside:benchmark"

Patient = dict[str, Any]


class Interfaces:
    """One cohort on a running server, and the ways to ask about its patients."""

    def __init__(self, deployment: Deployment, browser: httpx.Client, file: Path) -> None:
        self._deployment = deployment
        self._api = deployment.admin
        self._browser = browser
        self._token = re.findall(r'name="csrf" value="(\w+)"', browser.get("/").text)[0]
        self._reading = _FOLLOW_UP if file.parent.name == "timed" else {}
        table, new = split(file, 500)
        self._patients = with_gaps(new, _CALLS)
        self.batch_rows = min(2_000, _BATCH_CELLS // len(new[0]))
        self._batch = pl.DataFrame(with_gaps(new, self.batch_rows), infer_schema_length=None).write_csv()
        self._files = deployment.folder / "cohort.csv", deployment.folder / "patients.csv"
        self._files[0].write_bytes(table)
        pl.DataFrame(self._patients, infer_schema_length=None).write_csv(self._files[1])
        self.report = self._api.upload(table, OUTCOME, **self._reading)
        variables = read_cohort(self._files[0], OUTCOME).schema.variables
        self._usual = {each.name: each.usual for each in variables if each.usual}
        self._bound = [each["name"] for each in self.report["variables"] if each["kind"] == "number"][:_BOUND]
        bindings = {
            name: {"unit": "1", "fhir": {"observation": [f"{_CODES}|{name}"], "max_age_days": None}}
            for name in self._bound
        }
        self._cohort = self._api.upload(table, OUTCOME, {"variables": bindings}, **self._reading)["id"]

    def times(self, spec: str) -> dict[str, float]:
        def fit() -> None:
            self._model = self._api.fit(self._cohort, **parse_method(spec).model_dump())

        times = {"Fit": seconds(fit, 1)}
        self._api.publish("bench", self._model, confirm=True)
        # Publishing starts a cross-validation, which would share the cores.
        validation = body(self._api.get("/v1/models/bench"))["validation"]["id"]
        body(self._api.get(f"/v1/evaluations/{validation}", headers=WAIT))
        interfaces = {
            "Waiting": self._wait,
            "Polling": self._poll,
            "Form preview": partial(self._form, "/preview"),
            "Form answer": partial(self._form, ""),
            "CDS Hooks": self._hook,
        }
        times |= {name: self._median(interface) for name, interface in interfaces.items()}
        times["Batch, a row"] = seconds(self._score_file, 1) / self.batch_rows
        times["`bedside predict`"] = seconds(partial(self._command, spec), 1)
        return times

    def _median(self, interface: Callable[[Patient], object]) -> float:
        patients = iter(self._patients)
        return seconds(lambda: interface(next(patients)), _CALLS)

    def _wait(self, values: Patient) -> None:
        self._api.predict("bench", values, accept_extremes=True)

    def _poll(self, values: Patient) -> None:
        posted = self._api.post(
            "/v1/predictions", json={"model": "bench", "patient": values, "accept_extremes": True}
        )
        assert body(self._api.get(posted.headers["Location"], headers=WAIT))["status"] == "done"

    def _form(self, action: str, values: Patient) -> None:
        """As much as a form shows; the answer includes what to ask next, and the page that it leads to."""
        shown = list(values.items())[:150]
        fields = {f"value:{name}": value for name, value in shown if self._needs_no_confirming(name, value)}
        fields |= {"model": self._model, "csrf": self._token}
        response = self._browser.post(f"/services/bench{action}", data=fields).raise_for_status()
        assert not response.json()["faults"] if action else response.url.path.startswith("/predictions/")

    def _needs_no_confirming(self, name: str, value: Any) -> bool:
        if value is None or name not in self._usual:
            return value is not None
        return bool(self._usual[name][0] <= value <= self._usual[name][1])

    def _hook(self, values: Patient) -> None:
        prefetch = {"patient": patient()}
        for name in self._bound:
            known = [] if values.get(name) is None else [quantity(values[name], "1")]
            results = [observation(name, **value) | {"code": concept(name, _CODES)} for value in known]
            prefetch["observations" + re.sub("[^A-Za-z0-9]", "", name.title())] = bundle(*results)
        assert body(self._api.post("/cds-services/bench", json=HOOK_CALL | {"prefetch": prefetch}))["cards"]

    def _score_file(self) -> None:
        fields = {"model": "bench", "accept_extremes": True}
        batch = body(self._api.post("/v1/batches", data=fields, files={"file": self._batch}, headers=WAIT))
        self._api.get(f"/v1/batches/{batch['id']}/rows").raise_for_status()

    def _command(self, spec: str) -> None:
        cohort, patients = self._files
        options = ["--outcome", OUTCOME, "--patients", patients, "--method", spec, "--accept-extremes"]
        options += [f"--{name}={value}" for name, value in self._reading.items()]
        self._deployment.run("predict", cohort, *options, "--format", "json").check_returncode()


def tables(data: Path) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder, Deployment(folder).serve() as deployment:
        # The first fits would also pay for starting the server's child processes and importing scikit-learn.
        methods = [{"name": "logistic"}, {"name": "ensemble"}]
        deployment.admin.finish("evaluations", cohort=deployment.admin.upload()["id"], methods=methods)
        files = [
            data / "cohorts" / "icu.csv",
            data / "cohorts" / "support2.csv",
            data / "omics" / "golub_leukaemia.csv",
        ]
        files.append(write_cohort(Path(folder) / "made-up.csv", 20_000, 40, seed=7))
        files.append(data / "timed" / "support2.csv")
        with httpx.Client(
            base_url=deployment.url, follow_redirects=True, timeout=60, trust_env=False
        ) as browser:
            browser.get(body(deployment.admin.post("/v1/sign-in-links"), 201)["url"])
            for file in files:
                interfaces = Interfaces(deployment, browser, file)
                shape = f"{interfaces.report['rows']:,} × {len(interfaces.report['variables']):,}"
                name = f"{file.parent.name}/{file.stem}"
                yield f"\n{name}, {shape}; a batch of {interfaces.batch_rows:,} rows:\n"
                for spec in _SPECS:
                    times = interfaces.times(spec)
                    if spec == _SPECS[0]:
                        yield f"| Method | {' | '.join(times)} |\n|{'---|' * (len(times) + 1)}"
                    yield f"| `{spec}` | {' | '.join(map(amount, times.values()))} |"


if __name__ == "__main__":
    for line in tables(Path(sys.argv[1])):
        print(line, flush=True)
