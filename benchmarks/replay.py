"""Real ICU stays, replayed as FHIR through the hook, against the cohort's own values and risks."""

import json
import random
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from math import inf
from pathlib import Path
from typing import Any

import polars as pl

import bedside
from benchmarks.harness import Row, main
from tests.app.ehr.hospital import call
from tests.app.ehr.replay import prefetch_of, resources_of
from tests.deployment import WAIT, Api, Deployment, body

_STAYS = 400
_TOLERANCE = 1e-6


def measure(data: Path) -> Iterator[Row]:
    folder = data / "events"
    dictionary = json.loads((folder / "icu_dictionary.json").read_text())
    stays = pl.read_csv(folder / "icu_stays.csv", try_parse_dates=True)
    events = pl.read_parquet(folder / "icu_events.parquet")
    with warnings.catch_warnings(action="ignore"):
        table = bedside.read_cohort(stays, "died", events=events, dictionary=dictionary).table
    names = [name for name, entry in dictionary["variables"].items() if "fhir" in entry or "formula" in entry]
    rows = random.Random(0).sample(table.rows(named=True), _STAYS)
    by_subject = events.cast({"subject_id": pl.String}).partition_by("subject_id", as_dict=True)
    moments = {str(stay["subject_id"]): stay for stay in stays.rows(named=True)}

    gaps = {"value": 0.0, "risk": 0.0}
    others: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as place, Deployment(place, processes=1) as deployment:
        api = deployment.serve().admin
        files = {"file": "icu_stays.csv", "events": "icu_events.parquet", "dictionary": "icu_dictionary.json"}
        parts = {part: (name, (folder / name).read_bytes()) for part, name in files.items()}
        cohort = body(api.post("/v1/cohorts", files=parts, data={"outcome": "died"}, headers=WAIT), 201)["id"]
        api.publish("icu", api.fit(cohort, "logistic"), confirm=True)
        (service,) = body(api.get("/cds-services"))["services"]
        for row in rows:
            subject = str(row["subject_id"])
            resources = _as_of_now(subject, moments[subject], by_subject[subject,], dictionary)
            context = {"userId": "Practitioner/d1", "patientId": subject}
            cards = body(
                call(api, "icu", context=context, prefetch=prefetch_of(service["prefetch"], resources))
            )["cards"]
            if not cards:
                others["no card, as the stay has no result"] += 1
            elif cards[0]["summary"].startswith("No estimate"):
                others["no estimate, as the newest result is outside its limits"] += 1
                assert "allowed value" in cards[0]["detail"], cards[0]["detail"]
            else:
                expected = {name: row[name] for name in names if row[name] is not None}
                for kind, gap in _gaps(api, cards[0]["uuid"].replace("-", ""), expected).items():
                    gaps[kind] = max(gaps[kind], gap)

    compared = _STAYS - others.total()
    for kind, gap in gaps.items():
        yield Row(
            f"largest difference in a {kind}, {compared} stays", gap, "the tolerance", _TOLERANCE, 1, ""
        )
    for cause, count in others.items():
        yield Row(cause, count, unit="stays")


def _as_of_now(subject: str, stay: dict[str, Any], events: pl.DataFrame, dictionary: Any) -> Any:
    """The stay's resources, moved in time so that its moment of prediction is now."""
    now = datetime.now(UTC)

    def moved(time: datetime) -> datetime:
        return now + (time - stay["prediction_time"])

    listed = [(moved(time), *rest) for time, *rest in events.select("time", "code", "numeric_value").rows()]
    return resources_of(subject, listed, moved(stay["stay_start"]), now, dictionary["variables"])


def _gaps(api: Api, prediction: str, expected: dict[str, Any]) -> dict[str, float]:
    result = body(api.get(f"/v1/predictions/{prediction}"))["result"]
    found = {each["variable"]: each["value"] for each in result["inputs"] if "value" in each}
    event = result["event"]
    return {
        "value": max(_gap(found.get(name), expected.get(name)) for name in found.keys() | expected.keys()),
        "risk": abs(result["probabilities"][event] - api.predict("icu", expected)["probabilities"][event]),
    }


def _gap(one: Any, other: Any) -> float:
    if isinstance(one, (int, float)) and isinstance(other, (int, float)):
        return abs(one - other)
    return 0 if one == other else inf


if __name__ == "__main__":
    main(measure)
