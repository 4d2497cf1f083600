"""The groups of past patients in an answer: what happened to each, and what the model expected."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache, partial
from math import asin, isnan, sqrt
from operator import itemgetter
from typing import Any, NamedTuple, cast
from weakref import WeakKeyDictionary

import numpy as np

from bedside.data import Bits, Cohort, Condition, Curve, Flags, Floats, Path, Result, Rule, rows_meeting
from bedside.explain.similar import SimilarPatients
from bedside.kernels.bits import pack
from bedside.kernels.hazards import incidence_among
from bedside.kernels.similar import count_members, excluded_only_by
from bedside.methods import Explanation, Predictor, timed_outcome_of

MAX_SHOWN = 2
# A group is called broader when its risk is this far from the patient's, in arcsin √risk: from 50% to 60%,
# from 10% to 17%, or from 1% to 4%.
BROADER = 0.1
# Further off than this, in probability, a group or a rule would tell another story, and is not shown.
FURTHEST = 0.12
# Of a larger cohort, the model's risks are worked out for a random sample of this many rows.
MAX_RATED = 16_000
# A second group must differ in size from the first by this many, or it may be nearly the same patients.
_LEAST_DIFFERENCE = 10
_MIN_KEPT_OUT = 5
_CACHED_BYTES = 2**24


class _Tally(NamedTuple):
    members: Bits
    counts: list[int]
    # The members' mean probabilities, before any adjustment.
    expected: Floats


class _Past:
    """What is kept of a model's cohort between answers. It holds no predictor, so that one can be freed."""

    def __init__(self, predictor: Predictor) -> None:
        self.cohort = cohort = predictor.cohort
        self._columns = predictor.used_columns
        self._rated = np.sort(np.random.default_rng(0).permutation(len(cohort))[:MAX_RATED])
        self._probabilities = np.full((len(cohort), len(cohort.class_counts)), np.nan)
        self._probabilities[self._rated] = predictor.past_probabilities(self._rated)
        self._everyone = pack(np.ones(len(cohort), np.bool_))
        self._passing = lru_cache(min(4096, _CACHED_BYTES // self._everyone.nbytes))(
            partial(_passing, cohort)
        )
        self._similar: dict[int, SimilarPatients] = {}

    def similar(self, event: int) -> SimilarPatients:
        if event not in self._similar:
            risks = self._probabilities[self._rated, event]
            self._similar[event] = SimilarPatients(self.cohort, self._rated, risks, self._columns)
        return self._similar[event]

    def drop_slivers(self, conditions: list[Condition]) -> None:
        """Drop each condition that keeps out only a few rows, whose outcomes two answers would tell."""
        while len(conditions) > 1:
            kept_out = excluded_only_by(
                np.array([self._passing(*_fields(test)) for test in conditions])
            ).tolist()
            if (fewest := min(kept_out)) >= _MIN_KEPT_OUT:
                break
            del conditions[kept_out.index(fewest)]

    def tally(self, conditions: Sequence[Condition], predictor: Predictor) -> _Tally:
        members = _meeting_all(self._everyone, conditions, self._passing)
        counts, expected = count_members(members, self.cohort.outcomes, self._probabilities)
        if isnan(expected[0]) and counts.any():
            # The group is so small a part of the cohort that the sample missed it.
            expected = predictor.past_probabilities(np.flatnonzero(_flags(members))).mean(axis=0)
        return _Tally(members, counts.tolist(), expected)


_PASTS: WeakKeyDictionary[Predictor, _Past] = WeakKeyDictionary()


def add_groups(
    result: Result, predictor: Predictor, patient: Floats, explanation: Explanation, event: int
) -> None:
    """Give a result its similar patients, or what the model expected of its method's own paths."""
    if not (predictor.finds_similar or "paths" in result):
        return
    if (past := _PASTS.get(predictor)) is None:
        past = _PASTS[predictor] = _Past(predictor)
    if predictor.finds_similar:
        variables = past.cohort.schema.variables
        findings = result.get("contributions") or (variables[column].name for column in explanation.used)
        result["paths"] = [*_similar_groups(past, predictor, patient, explanation, event, findings)]
        if "rules" in result:
            result["rules"] = [*_agreeing(cast(list[Rule], result["rules"]), result)]
    else:
        own = cast(list[Path], result["paths"])
        result["paths"] = [_own_path(past, predictor, path, explanation, event) for path in own]


def add_patient_counts(result: Result, cohort: Cohort) -> None:
    """Where a patient can have several rows, say how many patients the cohort and each group have."""
    if cohort.patients is None:
        return
    passing = cache(partial(_passing, cohort))

    def counted(group: Any) -> Any:
        members = _meeting_all(pack(np.ones(len(cohort), np.bool_)), group["conditions"], passing)
        return group | {"patients": cohort.count_patients(_flags(members)[: len(cohort)])}

    result["patients"] = cohort.patient_count
    for section in ("paths", "rules"):
        if section in result:
            result[section] = [*map(counted, result[section])]


def is_broader(rate: float, risk: float) -> bool:
    """Whether a group with this rate is too unlike a patient with this risk to be called similar."""
    return abs(asin(sqrt(min(rate, 1))) - asin(sqrt(risk))) > BROADER


def _similar_groups(
    past: _Past,
    predictor: Predictor,
    patient: Floats,
    explanation: Explanation,
    event: int,
    findings: Iterable[str],
) -> list[Path]:
    outcome = past.cohort.schema.outcome
    # Groups are matched in the cohort's own terms, since their rates are counted there.
    risk = float(predictor.unadjust(explanation.probabilities)[event])
    groups: list[Path] = []
    sizes: list[int] = []
    for conditions in past.similar(event)(patient, risk, findings):
        past.drop_slivers(conditions)
        members, counts, expected = past.tally(conditions, predictor)
        size = sum(counts)
        mean = float(expected[event])
        if abs(mean - risk) > FURTHEST or any(abs(size - other) < _LEAST_DIFFERENCE for other in sizes):
            continue
        expected_risk = float(predictor.adjust(expected)[event])
        group: Path = {
            "conditions": conditions,
            "counts": dict(zip(outcome.statuses, counts, strict=True)),
            "probabilities": {},
            "expected": expected_risk,
            "broader": is_broader(expected_risk, float(explanation.probabilities[event])),
        }
        if explanation.curve:
            rates, group["curve"] = _followed(past.cohort, members, explanation.curve.times)
            observed = rates
        else:
            observed = [count / size for count in counts]
            rates = [(count + 1 / len(counts)) / (size + 1) for count in counts]
        if predictor.adjustment:
            rates, adjusted = predictor.adjust(np.array([rates, observed])).tolist()
            group["adjusted"] = dict(zip(outcome.classes, adjusted, strict=True))
        group["probabilities"].update(zip(outcome.classes, rates, strict=True))
        groups.append(group)
        sizes.append(size)
        if len(groups) == MAX_SHOWN:
            break
    return sorted(groups, key=itemgetter("broader"))


def _own_path(past: _Past, predictor: Predictor, path: Path, explanation: Explanation, event: int) -> Path:
    members, counts, expected = past.tally(path["conditions"], predictor)
    path = path.copy()
    # With no members to average over, the model expects of the path what it does of this patient.
    path["expected"] = float(
        (predictor.adjust(expected) if any(counts) else explanation.probabilities)[event]
    )
    if explanation.curve and any(counts):
        path["curve"] = _followed(past.cohort, members, explanation.curve.times)[1]
    return path


def _agreeing(rules: list[Rule], result: Result) -> list[Rule]:
    """Of rules that stand beside the number and are not its source, the one that tells the same story."""
    event = result["event"]
    probabilities = result["probabilities"]
    risk = probabilities[event]
    likeliest = max(probabilities, key=probabilities.__getitem__)

    def gap(rule: Rule) -> float:
        return abs(rule["probabilities"][event] - risk)

    nearest = min((rule for rule in rules if rule["predicts"] == likeliest), key=gap, default=None)
    if nearest is None or gap(nearest) > FURTHEST:
        return []
    nearest = nearest.copy()
    nearest["broader"] = is_broader(nearest["probabilities"][event], risk)
    return [nearest]


def _followed(cohort: Cohort, members: Bits, times: Floats) -> tuple[list[float], Curve]:
    """What was observed in a group: each class's rate at the main horizon, and the event's curve."""
    outcome, follow_up = timed_outcome_of(cohort)
    curve = incidence_among(members, *follow_up.by_time, follow_up.censored, times)
    rates: list[float] = curve[times.searchsorted(outcome.horizon)].tolist()
    return rates, {"times": times.tolist(), "risks": curve[:, outcome.event_index].tolist()}


def _flags(members: Bits) -> Flags:
    return np.unpackbits(members.view(np.uint8), bitorder="little").view(np.bool_)


def _meeting_all(members: Bits, conditions: Sequence[Condition], passing: Callable[..., Bits]) -> Bits:
    for test in conditions:
        members = members & passing(*_fields(test))
    return members


def _fields(test: Condition) -> Iterable[tuple[str, object]]:
    """A condition in a form that can be hashed."""
    return ({**test, "levels": tuple(test["levels"])} if "levels" in test else test).items()


def _passing(cohort: Cohort, *fields: tuple[str, Any]) -> Bits:
    return pack(rows_meeting(cohort, cast(Condition, dict(fields))))
