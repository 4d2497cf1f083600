"""Counting a method's paths and rules again, in the cohort as it was observed rather than as completed."""

import json
from functools import lru_cache, partial
from typing import cast

import numpy as np

from bedside.data import Cohort, Evidence, Ints, Path, Rule, rows_meeting
from bedside.methods.timed.baseline import timed_outcome_of


class Recount:
    """Counts are by status when last seen. Probabilities are Aalen-Johansen estimates at the main horizon."""

    def __init__(self, cohort: Cohort) -> None:
        self._outcome = timed_outcome_of(cohort)[0]
        self._count = lru_cache(4096)(partial(_count, cohort))

    def __call__(self, evidence: Evidence) -> Evidence:
        recounted = evidence.copy()
        if "paths" in evidence:
            recounted["paths"] = [self.path(cast(Path, path)) for path in evidence["paths"]]
        if "rules" in evidence:
            recounted["rules"] = [self.rule(cast(Rule, rule)) for rule in evidence["rules"]]
        return recounted

    def path(self, path: Path) -> Path:
        counts, _, rates = self._count(json.dumps(path["conditions"]))
        observed = dict(zip(self._outcome.classes, rates, strict=True))
        return {
            "conditions": path["conditions"],
            "counts": dict(zip(self._outcome.statuses, counts, strict=True)),
            "probabilities": observed if any(counts) else path["probabilities"],
        }

    def rule(self, rule: Rule, keeps_estimate: bool = False) -> Rule:
        """Its true and false positives are the patients whose class at the horizon is known.

        A rule to be applied by hand must keep the model's estimate, in place of its own patients' rates.
        """
        path = self.path(rule)
        known = self._count(json.dumps(rule["conditions"]))[1]
        predicts = max(path["probabilities"], key=path["probabilities"].__getitem__)
        right = known[self._outcome.classes.index(predicts)]
        rows = sum(path["counts"].values())
        # Half a patient on each side keeps the odds finite.
        chance = (rows * path["probabilities"][predicts] + 0.5) / (rows + 1)
        if keeps_estimate:
            path["probabilities"] = rule["probabilities"]
            chance = rule["probabilities"][predicts]
        return {
            "conditions": path["conditions"],
            "counts": path["counts"],
            "probabilities": path["probabilities"],
            "predicts": predicts,
            "certainty_factor": chance / (1 - chance),
            "true_positives": right,
            "false_positives": sum(known) - right,
            "coverage": rule["coverage"],
        }


def _count(cohort: Cohort, conditions: str) -> tuple[list[int], list[int], list[float]]:
    """The rows of each status, the rows known to be in each class at the horizon, and the classes' rates."""
    outcome, follow_up = timed_outcome_of(cohort)
    meets = np.ones(len(cohort), np.bool_)
    for condition in json.loads(conditions):
        meets &= rows_meeting(cohort, condition)
    group = follow_up.take(meets)
    known: Ints = group.classes_at(outcome.horizon)[~group.is_lost(outcome.horizon)]
    counts, known = (np.bincount(each, minlength=group.classes) for each in (group.statuses, known))
    return counts.tolist(), known.tolist(), group.incidence(outcome.horizon).tolist()
