"""A small ward's stays and events, and the values that its dictionary should give."""

import csv
import io
import json
import random
from datetime import datetime, timedelta

START = datetime(2024, 3, 1, 8)
NOW = START + timedelta(hours=36)
# No definition uses this code, so it can be stored only as part of an event.
UNUSED = "Unused-code-7f3a"
DICTIONARY = {
    "outcome": {"eligible": "age >= 18"},
    "variables": {
        "age": {"required": True, "min": 0, "max": 120},
        "pulse": {"codes": ["Pulse"], "take": "max", "within": "24h", "unit": "/min"},
        "urine": {"codes": ["Urine"], "take": "sum", "within": "24h", "unit": "mL"},
        "weight": {
            "codes": ["Weight"],
            "take": "first",
            "within": "stay",
            "unit": "kg",
            "kind": "ignored",
            "required": True,
        },
        "urine_rate": {"formula": "urine / weight"},
    },
}


def with_entry(name, **changes):
    variables = DICTIONARY["variables"]
    return DICTIONARY | {"variables": variables | {name: variables[name] | changes}}


def as_csv(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


class Ward:
    """Every twentieth patient is a child, from the twentieth on."""

    def __init__(self, size=200, seed=0):
        rng = random.Random(seed)
        self.stays, self.events, self.values = [], [], []
        for subject in range(1, size + 1):
            died = rng.random() < 0.35
            age = 9 if subject % 20 == 0 else rng.randint(30, 90)
            pulses = {hour: round(rng.gauss(100 if died else 85, 12)) for hour in (2, 14, 30, 40)}
            urines = {hour: rng.randint(200, 600) for hour in (6, 20, 34)}
            weight = rng.randint(55, 100)
            times = {"prediction_time": NOW.isoformat(), "stay_start": START.isoformat()}
            self.stays.append({"subject_id": subject, **times, "age": age, "died": "yes" if died else "no"})
            for code, results in {
                "Pulse": pulses,
                "Urine": urines,
                "Weight": {1: weight},
                UNUSED: {3: 1},
            }.items():
                self.events += [
                    {
                        "subject_id": subject,
                        "time": (START + timedelta(hours=hour)).isoformat(),
                        "code": code,
                        "numeric_value": value,
                    }
                    for hour, value in results.items()
                ]
            urine = urines[20] + urines[34]
            self.values.append(
                {"age": age, "pulse": max(pulses[14], pulses[30]), "urine": urine, "weight": weight}
            )

    def files(self, events=None):
        events = [as_csv(self.events)] if events is None else events
        return [
            ("file", ("stays.csv", as_csv(self.stays))),
            *(("events", ("events", each)) for each in events),
        ]

    def upload(self, api, dictionary=DICTIONARY, events=None, headers=None):
        data = {"outcome": "died"} | ({"dictionary": json.dumps(dictionary)} if dictionary else {})
        return api.post("/v1/cohorts", files=self.files(events), data=data, headers=headers)

    def score(self, api, model, events=None, headers=None, **fields):
        return api.post(
            "/v1/batches", files=self.files(events), data={"model": model, **fields}, headers=headers
        )

    def question(self, row):
        """One patient's part of a request for a prediction."""
        stay = self.stays[row]
        return {
            "patient": {"age": stay["age"]},
            "events": [each for each in self.events if each["subject_id"] == stay["subject_id"]],
            "prediction_time": stay["prediction_time"],
            "stay_start": stay["stay_start"],
        }
