"""Time to an event: the ensemble beside Cox regression, a survival forest and SurvivalBoost.

The loss is the event's out-of-fold log loss, weighted for censoring, and averaged over the quartiles of the
event's times. The peers' risks are kept between runs.
"""

import csv
import hashlib
import json
from pathlib import Path

import numpy as np
from sklearn.model_selection import StratifiedKFold

from bedside.arrays import Floats
from bedside.follow_up import FollowUp
from benchmarks.harness import peer

FOLDS = 5
PEERS = ("cox", "forest", "SurvivalBoost")
KEPT = Path(".benchmarks/timed")


class Folds:
    """One cohort's folds and horizons."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open(newline="", encoding="utf-8") as file:
            rows = [(float(row["time"]), row["outcome"]) for row in csv.DictReader(file)]
        times, outcomes = map(np.array, zip(*rows, strict=True))
        statuses = np.select([outcomes == "censored", outcomes == "event"], [0, 1], 2)
        self.follow_up = FollowUp(times, statuses, censored=0, classes=3)
        self.horizons: list[float] = np.quantile(times[statuses == 1], [0.5, 0.25, 0.75]).tolist()
        self.folds = np.empty(len(rows), np.int64)
        for fold, (_, held) in enumerate(
            StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(rows, outcomes)
        ):
            self.folds[held] = fold

    def log_loss(self, risks: Floats) -> float:
        """From the event's risks, as (rows, horizons)."""
        losses = []
        for horizon, own in zip(self.horizons, risks.clip(1e-4, 1 - 1e-4).T, strict=True):
            chances = np.where(self.follow_up.classes_at(horizon) == 1, own, 1 - own)
            losses.append(np.average(-np.log(chances), weights=self.follow_up.weights(horizon)))
        return float(np.mean(losses))

    def run_peer(self, name: str) -> dict[str, Floats]:
        """Its `risks`, and the `seconds` of each fold's fit."""
        plan = ["".join(map(str, self.folds)), json.dumps(self.horizons)]
        digest = hashlib.sha256(self.path.read_bytes() + "".join(plan).encode()).hexdigest()[:12]
        file = KEPT / f"{self.path.stem}-{name}-{digest}.npz"
        if not file.exists():
            KEPT.mkdir(parents=True, exist_ok=True)
            np.savez(file, **peer("survival", name, self.path, *plan))
        return dict(np.load(file))
