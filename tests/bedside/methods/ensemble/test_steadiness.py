from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from bedside.data.schema import Schema, TimedOutcome
from bedside.data.types import unnest
from bedside.methods import fit, learn, restore
from bedside.methods.ensemble.boosting import BoostedPredictor, TreePlan, TreeStyle, learn_trees
from bedside.methods.ensemble.method import Ensemble
from bedside.methods.ensemble.naive_bayes import NaiveBayes
from tests.cohorts import make_cohort


def ward(rows, seed):
    """The risk turns back in x0, rises and falls along x3's levels, and has a sharp interaction."""
    random = np.random.default_rng(seed)
    values = np.column_stack([random.normal(size=(rows, 3)), random.integers(5, size=rows)])
    first, second, third, level = values.T
    risks = expit(-2 + first + 0.5 * first**2 + 2 * (second > 0) * (third > 0) + (level % 3) / 2 - level / 2)
    return values, random.random(rows) < risks, risks


def directed(cohort, event, **directions):
    variables = [
        variable.model_copy(update={"direction": directions.get(variable.name)})
        for variable in cohort.schema.variables
    ]
    outcome = cohort.schema.outcome.model_copy(update={"event": event})
    return replace(cohort, schema=Schema(outcome=outcome, variables=tuple(variables)))


def along(model, patients, column, values):
    """(patients, values, classes)."""
    varied = np.repeat(patients, len(values), axis=0)
    varied[:, column] = np.tile(values, len(patients))
    return model.probabilities(varied).reshape(len(patients), len(values), -1)


def sharp_trees(cohort):
    return BoostedPredictor(cohort, learn_trees(cohort, TreePlan(40, TreeStyle(15, ridge=2, margin=0.1))))


def naive_bayes(cohort):
    return NaiveBayes().restore(cohort, NaiveBayes().learn(cohort))


@pytest.mark.parametrize("member", [sharp_trees, naive_bayes])
@pytest.mark.parametrize("event", [0, 1])
def test_a_member_keeps_a_direction_whatever_else_is_unknown(member, event):
    values, outcomes, _ = ward(2000, 0)
    values[::7, 0] = np.nan
    plain = make_cohort(values, outcomes == event, {3: 5}, findings=(0,))
    free, bound = member(plain), member(directed(plain, f"c{event}", x0="up", x3="down"))
    patients = ward(60, 1)[0]
    patients[np.random.default_rng(0).random(patients.shape) < 0.3] = np.nan
    for column, rising in ((0, np.linspace(-3, 3, 200)), (3, np.arange(5)[::-1])):
        assert np.diff(along(free, patients, column, rising)[..., event]).min() < -1e-3
        risks = along(bound, patients, column, rising)[..., event]
        assert np.diff(risks).min() > -1e-12
        assert np.ptp(risks, axis=1).mean() > 0.1


def test_leaving_out_one_row_in_a_hundred_hardly_moves_a_risk():
    values, outcomes, _ = ward(2000, 0)
    cohort = make_cohort(values, outcomes, {3: 5})
    patients = ward(500, 1)[0]
    whole, most = (
        fit(Ensemble(), each).probabilities(patients) for each in (cohort, cohort.take(np.arange(20, 2000)))
    )
    assert np.quantile(np.abs(whole - most), 0.95) < 0.035


def test_trees_stored_without_margins_ramp_from_one_knot_to_the_next():
    cohort = make_cohort(*ward(500, 0)[:2], {3: 5})
    learnt = learn_trees(cohort, TreePlan(10, TreeStyle(5, ridge=2, margin=0)))
    older = {name: array for name, array in learnt.items() if not name.endswith("margins")}
    assert len(older) < len(learnt)
    assert np.array_equal(
        *(BoostedPredictor(cohort, own).probabilities(cohort.values) for own in (learnt, older))
    )


@pytest.fixture(scope="module")
def timed():
    values, _, risks = ward(2500, 0)
    events = np.random.default_rng(1).exponential(-1 / np.log1p(-risks))
    cohort = make_cohort(values, events > 2, {3: 5})
    outcome = TimedOutcome(
        name="outcome",
        classes=("died", "event_free"),
        event="died",
        time="t",
        censored="alive",
        horizons=(1,),
    )
    return replace(
        cohort, schema=Schema(outcome=outcome, variables=cohort.schema.variables), times=events.clip(max=2)
    )


def test_timed_intervals_hold_the_risks_of_a_sharp_interaction(timed):
    predictor = fit(Ensemble(), timed)
    patients, _, risks = ward(200, 2)
    lows, highs = np.array([predictor.explain(patient).interval for patient in timed.ranges.clip(patients)]).T
    assert ((lows <= risks) & (risks <= highs)).mean() > 0.8
    assert (highs - lows).mean() < 0.35


def test_a_timed_models_turning_points_include_the_forests_knots(timed):
    cohort = timed.take(np.arange(300))
    learnt = learn(Ensemble(), cohort)
    knots = unnest("grid", unnest("path-forest", learnt))["knots"][:24]
    assert np.isin(knots, restore(Ensemble(), cohort, learnt).turning_points(0)).all()
