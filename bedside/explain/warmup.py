"""Running every kernel once, so that no patient waits for the compiler."""

from dataclasses import replace

import numpy as np

from bedside.data import EVENT_FREE, NO_LIMIT, Cohort, Outcome, Schema, TimedOutcome, Variable
from bedside.events import Definitions, compute, patient_events
from bedside.explain.answers import answer, score
from bedside.explain.ask_next import rank_unknowns
from bedside.methods import fit, parse_method

# Between them, these reach every kernel of the methods but a small one that only fitting `cart` calls.
_SPECS = (
    "ensemble",
    "blanket",
    "blanket:structure=local",
    "path",
    "path:criterion=bayes",
    "rules",
    "rules:search=greedy",
    "rules:structure=global,max_variables=2",
)


def warm_up() -> None:
    """Compile every kernel, or load it from disk, by fitting and using each method on a small cohort."""
    counted = Variable(name="x", kind="number", codes=("x",))
    compute(Definitions({"x": counted}), *patient_events([{"code": "x"}], "2000-01-01"))
    cohort = _cohort()
    outcome = TimedOutcome(
        name="y", classes=("yes", EVENT_FREE), event="yes", time="t", censored="no", horizons=(5.0,)
    )
    timed = replace(
        cohort,
        schema=cohort.schema.model_copy(update={"outcome": outcome}),
        times=np.resize(np.linspace(1, 9, 9), len(cohort)),
    )
    patients = np.ascontiguousarray(cohort.values[:2])
    for spec, own in [*((spec, cohort) for spec in _SPECS), ("ensemble", timed)]:
        predictor = fit(parse_method(spec), own)
        score(predictor, patients, NO_LIMIT)
        for patient in patients:
            answer(predictor, patient, NO_LIMIT)
        rank_unknowns(predictor, patients[1], NO_LIMIT)


def _cohort() -> Cohort:
    """A made-up cohort with signal in each variable, and an interaction for the methods that model one.

    The first patient is complete and the second is not.
    """
    random = np.random.default_rng(0)
    outcomes = np.arange(160) % 2
    values = np.asfortranarray(outcomes[:, None] + random.normal(scale=0.5, size=(len(outcomes), 3)))
    values[:, 2] = values[:, 2] > 0.5
    values[:, 1] = np.where(np.arange(len(outcomes)) % 6 < 2, 1 - values[:, 1], values[:, 1])
    values[:, 0] += 3 * (np.arange(len(outcomes)) % 6 < 2)
    values[1, 0] = values[2, 2] = np.nan
    numbers = [Variable(name=name, kind="number", range=(-2, 6), usual=(-1, 5)) for name in "ab"]
    variables = (*numbers, Variable(name="c", kind="category", levels=("no", "yes")))
    schema = Schema(outcome=Outcome(name="y", classes=("no", "yes"), event="yes"), variables=variables)
    return Cohort(schema, values, outcomes, np.arange(len(outcomes)))
