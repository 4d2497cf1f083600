"""A small ward whose stays end about now: its table, its events, and the same events as FHIR."""

import random
from datetime import UTC, datetime, timedelta

import polars as pl

from tests.app.ehr.replay import resources_of
from tests.app.ehr.resources import LOINC, SNOMED


def _result(code, loinc, unit, take, within, **more):
    fhir = {"observation": [f"{LOINC}|{loinc}"]}
    return {"codes": [code], "unit": unit, "take": take, "within": within, "fhir": fhir} | more


VARIABLES = {
    "age": {
        "label": "Age",
        "unit": "a",
        "codes": ["Age"],
        "min": 14,
        "required": True,
        "fhir": {"patient": "age"},
    },
    "low": _result("Pulse", "8867-4", "/min", "min", "24h", label="Lowest pulse", min=10),
    "mean": _result("Pulse", "8867-4", "/min", "mean", "stay", label="Mean pulse", min=10),
    "urine": _result("Urine", "9187-6", "mL", "sum", "24h", label="Urine output"),
    "gcs": _result("GCS", "9269-2", "{score}", "last", "24h", label="Coma scale"),
    "weight": _result("Weight", "29463-7", "kg", "first", "stay", label="Weight", kind="ignored"),
    "rate": {"label": "Urine by weight", "unit": "mL/kg", "formula": "urine / weight"},
    "ventilated": {
        "label": "Ventilated",
        "codes": ["Vent"],
        "take": "any",
        "within": "24h",
        "fhir": {"procedure": [f"{SNOMED}|40617009"]},
    },
    "morphine": {
        "label": "Morphine",
        "codes": ["Morphine"],
        "unit": "mg",
        "take": "sum",
        "within": "24h",
        "fhir": {"administration": [f"{SNOMED}|373529000"]},
    },
}
DICTIONARY = {"outcome": {"label": "Death", "eligible": "age >= 18"}, "variables": VARIABLES}


class Ward:
    """No event is within 20 minutes of a window's edge, so a call soon after `now` sees the same ones."""

    def __init__(self, size=80):
        self.now = datetime.now(UTC).replace(microsecond=0)
        self.start = self.now - timedelta(hours=48)
        draw = random.Random(0)
        self.died = {f"s{number}": draw.random() < 0.4 for number in range(size)}
        self.events = {subject: self._events(draw, died) for subject, died in self.died.items()}

    def _events(self, draw, died):
        def some(code, count, value):
            hours = draw.sample(range(60), count)
            return [(self.now - timedelta(hours=hour + 0.5), code, value()) for hour in hours]

        usual = draw.gauss(85 + 10 * died, 12)
        return [
            (self.start, "Age", draw.randint(30, 90)),
            *some("Pulse", 40, lambda: 0 if draw.random() < 0.05 else round(draw.gauss(usual, 9))),
            *some("Urine", 18, lambda: draw.randint(20, 300 - 20 * died)),
            *some("GCS", 9, lambda: draw.randint(3, 15)),
            *some("Weight", 3, lambda: draw.randint(50, 110)),
            *some("Vent", draw.randint(0, 7), lambda: 1),
            *some("Morphine", 7, lambda: draw.randint(1, 10)),
        ]

    @property
    def stays(self):
        rows = [
            (subject, self.start, self.now, "yes" if died else "no") for subject, died in self.died.items()
        ]
        return pl.DataFrame(rows, ["subject_id", "stay_start", "prediction_time", "died"], orient="row")

    @property
    def table_of_events(self):
        rows = [(subject, *event) for subject, events in self.events.items() for event in events]
        return pl.DataFrame(rows, ["subject_id", "time", "code", "numeric_value"], orient="row")

    def resources(self, subject):
        return resources_of(subject, self.events[subject], self.start, self.now, VARIABLES)
