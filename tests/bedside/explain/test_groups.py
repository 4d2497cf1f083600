"""Similar patients, and the rules beside them."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from bedside.data.schema import TimedOutcome
from bedside.explain import groups
from bedside.explain.wording import NO_CLOSE_GROUP
from bedside.methods import fitting
from bedside.methods.catalogue import parse_method
from bedside.methods.method import Explanation, Predictor
from tests.cohorts import make_cohort, random_cohort
from tests.naive.conditions import meeting, recount
from tests.unlimited import answer, score


def fit(method, cohort):
    return fitting.fit(parse_method(method), cohort)


def with_outcome(cohort, **fields):
    outcome = cohort.schema.outcome.model_copy(update=fields)
    return replace(cohort, schema=cohort.schema.model_copy(update={"outcome": outcome}))


def rate(group, event="c1"):
    return group["counts"][event] / sum(group["counts"].values())


@pytest.fixture(scope="module")
def ensemble():
    return fit("ensemble", random_cohort(rows=2000, gaps=0.1))


@pytest.fixture(scope="module")
def patients():
    return random_cohort(rows=80, gaps=0.2, seed=1).values


@pytest.mark.parametrize("method", ["additive", "path-forest", "logistic", "path", "cart"])
def test_a_group_is_recountable_and_holds_the_patient(method, patients):
    plain = random_cohort(rows=600, gaps=0.2)
    cohort = make_cohort(plain.values, plain.outcomes, {4: 3, 5: 3, 6: 3}, findings=(0, 4))
    predictor = fit(method, cohort)
    risks, seen = score(predictor, cohort.values)[:, 1], 0
    for patient in cohort.ranges.clip(patients[:20]):
        for group in answer(predictor, patient)["paths"]:
            seen += 1
            members = meeting(cohort.schema, cohort.values, group["conditions"])
            assert group["counts"] == recount(cohort, group["conditions"])
            assert meeting(cohort.schema, patient[None], group["conditions"]).all()
            assert group["expected"] == pytest.approx(risks[members].mean(), abs=0.05)
            if predictor.finds_similar:
                assert 1 <= len(group["conditions"]) <= 3
                assert members.sum() >= 20
    assert seen >= 20


def test_the_first_group_agrees_with_the_risk(ensemble, patients):
    results = [answer(ensemble, patient) for patient in patients]
    gaps = [abs(rate(each["paths"][0]) - each["probabilities"]["c1"]) for each in results if each["paths"]]
    assert len(gaps) >= 0.95 * len(patients)
    assert np.mean(gaps) < 0.04
    assert max(gaps) < 0.15


def test_no_condition_of_a_group_keeps_out_only_a_few_patients():
    cohort = random_cohort(rows=150)
    predictor = fit("logistic", cohort)
    shown = [group for patient in cohort.values for group in answer(predictor, patient)["paths"]]
    kept_out = [
        sum(recount(cohort, [*others]).values()) - sum(group["counts"].values())
        for group in shown
        for others in combinations(group["conditions"], len(group["conditions"]) - 1)
    ]
    assert min(kept_out) == 5


def test_the_rule_beside_the_number_is_shown_whether_or_not_it_agrees(ensemble):
    gaps, predicted = [], set()
    for patient in ensemble.cohort.ranges.clip(random_cohort(rows=150, seed=1).values):
        result = answer(ensemble, patient)
        [rule] = result["rules"]
        assert meeting(ensemble.cohort.schema, patient[None], rule["conditions"]).all()
        assert rule["counts"] == recount(ensemble.cohort, rule["conditions"])
        gaps.append(abs(rule["probabilities"]["c1"] - result["probabilities"]["c1"]))
        assert rule["broader"] or gaps[-1] < 0.11
        predicted.add(rule["predicts"])
    assert predicted == {"c0", "c1"}
    assert max(gaps) > groups.MAX_RISK_GAP


def test_no_rule_is_shown_that_rests_on_an_unknown_value(ensemble, patients):
    shown = [
        (each, rule)
        for each in ensemble.cohort.ranges.clip(patients)
        for rule in answer(ensemble, each)["rules"]
    ]
    assert 0 < len(shown) < len(patients)
    assert all(meeting(ensemble.cohort.schema, each[None], rule["conditions"]).all() for each, rule in shown)


class Formula(Predictor):
    """A model that has never seen the cohort's outcomes."""

    finds_similar = True

    def probabilities(self, patients):
        risks = 1 / (1 + np.exp(-np.nansum(patients[:, :2], axis=1)))
        return np.column_stack([1 - risks, risks])

    def explain(self, patient, event=None):
        return Explanation(
            self.probabilities(patient[None])[0], (0, 1), np.flatnonzero(patient == patient), {}
        )


def test_outcomes_play_no_part_in_the_choice(patients):
    cohort = random_cohort(rows=1000)
    shuffled = replace(cohort, outcomes=np.random.default_rng(0).permutation(cohort.outcomes))
    models = Formula(cohort), Formula(shuffled)
    for patient in patients[:20]:
        first, second = ([path["conditions"] for path in answer(model, patient)["paths"]] for model in models)
        assert first == second != []


def test_it_says_when_no_group_is_close():
    values = np.zeros((200, 2))
    values[:, 0], values[:6, 1] = np.linspace(-3, -2, 200), 6
    model = Formula(make_cohort(values, np.arange(200) < 20))
    unlike, like, blank = (answer(model, np.array(each)) for each in ([-2.5, 6], [-2.5, 0], [np.nan] * 2))
    assert (unlike["paths"], unlike["notes"]) == ([], [NO_CLOSE_GROUP])
    assert like["paths"][0]["broader"] is False
    assert "notes" not in like
    assert "notes" not in blank


def test_a_large_cohort_is_counted_whole_though_only_a_sample_is_rated(monkeypatch, patients):
    monkeypatch.setattr(groups, "MAX_RATED", 40)
    cohort = random_cohort(rows=1500)
    for predictor in (Formula(cohort), fit("path:estimate=paper", cohort)):
        for patient in patients[:15]:
            for group in answer(predictor, patient)["paths"]:
                assert group["counts"] == recount(cohort, group["conditions"])
                assert 0 < group["expected"] < 1


def test_an_enriched_cohorts_group_keeps_its_counts_beside_the_adjusted_rate():
    cohort = with_outcome(random_cohort(rows=1000), prevalence=0.05)
    result = answer(fit("additive", cohort), np.array([0.4, 0.3, 0, 0, 1, 1, 1]))
    group = result["paths"][0]
    odds = rate(group) / (1 - rate(group)) * 0.05 / 0.95
    assert result["adjustment"] == "prevalence"
    assert group["counts"] == recount(cohort, group["conditions"])
    assert group["adjusted"]["c1"] == pytest.approx(odds / (1 + odds))
    for figure in (group["expected"], group["probabilities"]["c1"]):
        assert figure == pytest.approx(result["probabilities"]["c1"], abs=0.02)


def test_a_timed_group_has_its_own_observed_curve():
    random = np.random.default_rng(0)
    plain = random_cohort(rows=600)
    onsets, losses = random.exponential(np.exp(-plain.values[:, 0])), random.exponential(2, 600)
    outcome = TimedOutcome(
        name="y", classes=("ill", "event_free"), event="ill", time="t", censored="well", horizons=(1, 0.5)
    )
    schema = plain.schema.model_copy(update={"outcome": outcome})
    cohort = replace(plain, schema=schema, outcomes=1 * (losses < onsets), times=np.minimum(onsets, losses))
    result = answer(fit("additive", cohort), cohort.values[0])
    group = result["paths"][0]
    members = meeting(schema, cohort.values, group["conditions"])
    times, is_ill = cohort.times[members], cohort.outcomes[members] == 0

    def kaplan_meier(by):
        return 1 - np.prod([1 - 1 / (times >= time).sum() for time in times[is_ill & (times <= by)]])

    assert group["counts"] == {"ill": is_ill.sum(), "well": (~is_ill).sum()}
    assert group["probabilities"]["ill"] == pytest.approx(kaplan_meier(1))
    assert group["curve"]["risks"] == pytest.approx([*map(kaplan_meier, group["curve"]["times"])])
    assert [risk["horizon"] for risk in result["risks"]] == [1, 0.5]
    assert result["base_curve"]["risks"][-1] == pytest.approx(result["base_rate"])


def test_with_no_event_stated_an_answer_is_about_the_likeliest_class(patients):
    cohort = random_cohort(rows=600, classes=4)
    stated, unstated = fit("additive", cohort), fit("additive", with_outcome(cohort, event_basis="rarer"))
    assert {answer(stated, patient)["event"] for patient in patients[:20]} == {"c1"}
    for patient in patients[:20]:
        result = answer(unstated, patient)
        risk, base = max(result["probabilities"].values()), result["base_rate"]
        assert result["probabilities"][result["event"]] == risk
        assert result["interval"][0] <= risk <= result["interval"][1]
        assert sum(result["contributions"].values()) == pytest.approx(
            np.log(risk / (1 - risk) * (1 - base) / base)
        )


@pytest.mark.parametrize(("patients_with_it", "status"), [(4, "unused"), (5, "used")])
def test_a_server_leaves_a_rare_level_unused(patients_with_it, status):
    values = np.column_stack([np.arange(300) % 7, np.arange(300) % 2])
    values[:patients_with_it, 1] = 2
    outcomes = (values[:, 1] == 2) | (np.arange(300) % 6 == 1)
    predictor = fit("additive", make_cohort(values, outcomes, {1: 3}))
    rare, blank = (answer(predictor, np.array([3, level]), smallest_group=5) for level in (2, np.nan))
    assert (rare["inputs"][1]["value"], rare["inputs"][1]["status"]) == ("v2", status)
    assert (rare["probabilities"] == blank["probabilities"]) == (
        "notes" in rare and "x1" in rare["notes"][-1]
    )
    assert (rare["probabilities"] == blank["probabilities"]) == (status == "unused")
    assert answer(predictor, np.array([3, 2.0]))["inputs"][1]["status"] == "used"
