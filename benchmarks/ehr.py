"""A hook call and `$predict` over HTTP, on the demo's service, as the patient's record grows."""

import json
import random
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from app import demo
from app.ehr import examples
from benchmarks.harness import Row, main, seconds
from tests.app.ehr.resources import bundle, cholesterol, concept, pressure
from tests.deployment import Api, Deployment, body

# What the CDS Hooks specification suggests for a whole call.
_ALLOWED_SECONDS = 0.5
# The bar for linear growth, as in the other benchmarks: ten times the input in fifteen times the time.
_LINEAR = 15
_REPEATS = 21


def measure(_data: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, Deployment(folder) as deployment:
        api = deployment.serve().admin
        api.publish(demo.SERVICE, api.fit(api.upload()["id"], "ensemble"))
        # Publishing starts a cross-validation, which would share the cores.
        for evaluation in body(api.get("/v1/evaluations"))["items"]:
            api.get(f"/v1/evaluations/{evaluation['id']}", headers={"Prefer": "wait=170"})

        hooks = {}
        predictions = {}
        for size in 10, 1_000, 10_000, 20_000:
            prefetch = _prefetch(size)
            call = examples.HOOK_CALL | {"prefetch": prefetch}
            hooks[size] = _time(api, f"/cds-services/{demo.SERVICE}", call, "from 4 of 13 inputs")
            whole = bundle(*prefetch.values(), type="batch-response")
            route = f"/fhir/RiskAssessment/$predict?model={demo.SERVICE}"
            predictions[size] = _time(api, route, whole, "probabilityDecimal")

    for name, times in ("hook call", hooks), ("`$predict`", predictions):
        yield Row(f"{name}, 10 resources", times[10])
        yield Row(f"{name}, 1,000 resources", times[1_000], "the 500 ms allowed", _ALLOWED_SECONDS, 0.1)
        yield Row(f"{name}, 10,000 resources", times[10_000], "1,000 resources", times[1_000], _LINEAR)
        yield Row(f"{name}, 20,000 resources", times[20_000], "10,000 resources", times[10_000])


def _prefetch(size: int) -> dict[str, Any]:
    """Every result is in date and has a bound code, so none is quick to pass over. Half need converting."""
    draw = random.Random(size)
    now = datetime.now(UTC)

    def trimmings(number: int) -> dict[str, Any]:
        when = (now - timedelta(days=draw.uniform(1, 300))).isoformat(timespec="seconds")
        return {
            "id": f"result-{number}",
            "when": when,
            "issued": when,
            "meta": {"versionId": "1", "lastUpdated": when},
            "category": [concept("exam", "http://terminology.hl7.org/CodeSystem/observation-category")],
            "encounter": {"reference": f"Encounter/{number}"},
        }

    pressures = [pressure(draw.randint(110, 170), **trimmings(n)) for n in range(size // 2)]
    lipids = [
        cholesterol(draw.uniform(4, 8), unit="mmol/L", **trimmings(n)) for n in range(size // 2, size - 1)
    ]
    results = {"observationsSystolicPressure": bundle(*pressures), "observationsCholesterol": bundle(*lipids)}
    return examples.HOOK_CALL["prefetch"] | results


def _time(api: Api, route: str, request: dict[str, Any], proof: str) -> float:
    content = json.dumps(request).encode()

    def post() -> None:
        response = api.post(route, content=content, headers={"Content-Type": "application/json"})
        assert proof in response.text, response.text

    return seconds(post, _REPEATS)


if __name__ == "__main__":
    main(measure)
