import subprocess
import sys

import numpy as np
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from bedside.methods import fit
from bedside.methods.additive import basis
from bedside.methods.additive.method import Additive
from bedside.methods.ensemble import evidence
from bedside.methods.ensemble.method import Ensemble
from bedside.methods.ensemble.naive_bayes import NaiveBayes
from bedside.methods.ensemble.pool import HeldOut, WeightPrior, fit_weights, pool, weights_for
from bedside.methods.paths import forest
from bedside.methods.paths.forest import PathForest
from tests.cohorts import make_cohort, random_cohort
from tests.unlimited import answer, score

ALL_THREE = pytest.mark.parametrize("method", [Ensemble(), Additive(), PathForest()], ids=lambda m: m.name)


@pytest.fixture(scope="module", params=[2, 3], ids="{} classes".format)
def predictor(request):
    return fit(Ensemble(), random_cohort(rows=600, classes=request.param, gaps=0.1))


def test_the_number_can_be_recomputed_from_the_members_shown(predictor):
    for patient in random_cohort(rows=10, gaps=0.3, seed=3).values:
        result = answer(predictor, patient)
        weights = dict(result["base_rates"])
        for member in result["members"]:
            for name, rate in result["base_rates"].items():
                weights[name] *= (member["probabilities"][name] / rate) ** member["weight"]
        recomputed = {name: weight / sum(weights.values()) for name, weight in weights.items()}
        assert result["probabilities"] == pytest.approx(recomputed, abs=1e-12)
        assert [*recomputed.values()] == pytest.approx(score(predictor, patient[None])[0], abs=1e-12)


def test_one_answer_holds_every_section(predictor):
    result = answer(predictor, random_cohort(seed=3).values[0])
    assert all(result[section] for section in ("paths", "rules", "contributions"))
    assert (result["blankets"], result["importance"]) == ([], {})
    assert result["interval"][0] < result["probabilities"]["c1"] < result["interval"][1]


def test_probabilities_build_no_evidence(monkeypatch):
    monkeypatch.delattr(evidence.GuidedRule, "__init__")
    cohort = random_cohort(rows=80)
    assert score(fit(Ensemble(), cohort), cohort.values).shape == (80, 2)


@ALL_THREE
@pytest.mark.parametrize("classes", [2, 4])
def test_nothing_known_gives_the_base_rate(method, classes):
    cohort = random_cohort(rows=150, classes=classes, gaps=0.1)
    cohort = cohort.take(np.flatnonzero((cohort.outcomes == 0) | (np.arange(150) % 3 == 0)))
    assert score(fit(method, cohort), np.full((1, 7), np.nan))[0] == pytest.approx(cohort.base_rates)


@pytest.mark.parametrize("rows", [150, 2000])
def test_no_cliffs_even_where_the_truth_has_one(rows):
    random = np.random.default_rng(0)
    values = random.normal(size=(rows, 3))
    cohort = make_cohort(values, 2.5 * (values[:, 0] > 0) + values[:, 1] + random.logistic(size=rows) > 1)
    patients = np.zeros((2001, 3))
    patients[:, 0] = np.linspace(-4, 4, len(patients))
    risks = score(fit(Ensemble(), cohort), patients)[:, 1]
    assert np.ptp(risks) > 0.3
    assert np.abs(np.diff(risks)).max() < 0.025


@ALL_THREE
def test_a_blank_says_nothing_unless_it_is_a_finding(method):
    random = np.random.default_rng(0)
    values, outcomes = random.normal(size=(1000, 3)), np.arange(1000) % 2
    values[random.random(1000) < np.where(outcomes, 0.8, 0.1), 0] = np.nan
    known = random.normal(size=(50, 3))
    blank = known * [np.nan, 1, 1]
    plain, finding = (fit(method, make_cohort(values, outcomes, findings=marked)) for marked in ((), (0,)))
    assert score(plain, blank)[:, 1].mean() == pytest.approx(0.5, abs=0.05)
    assert score(plain, known)[:, 1].mean() == pytest.approx(0.5, abs=0.05)
    assert score(finding, blank)[:, 1].mean() == pytest.approx(8 / 9, abs=0.07)


def wide_cohort(rows, shift, seed):
    outcomes, values = np.arange(rows) % 2, np.random.default_rng(seed).normal(size=(rows, 1000))
    values[:, [7, 500, 900]] += shift * outcomes[:, None]
    return make_cohort(values, outcomes)


def test_wide_noise_gives_no_confidence():
    patients = wide_cohort(200, shift=0, seed=1)
    risks = score(fit(Ensemble(), wide_cohort(60, shift=0, seed=0)), patients.values)[:, 1]
    assert log_loss(patients.outcomes, risks) < 0.76


def test_a_few_signals_are_found_in_a_wide_cohort():
    predictor, patients = fit(Ensemble(), wide_cohort(100, shift=1.5, seed=0)), wide_cohort(200, 1.5, seed=1)
    assert roc_auc_score(patients.outcomes, score(predictor, patients.values)[:, 1]) > 0.92
    result = answer(predictor, patients.values[0])
    assert {"x7", "x500", "x900"} <= {
        entry["variable"] for entry in result["inputs"] if entry["status"] != "unused"
    }
    assert "screened" in result["notes"][0]


@ALL_THREE
def test_thinning_a_large_cohort_keeps_a_rare_outcomes_rate(method, monkeypatch):
    monkeypatch.setattr(basis, "MAX_ROWS", 1200)
    monkeypatch.setattr(forest, "MAX_ROWS", 1200)
    random = np.random.default_rng(0)
    values = random.normal(size=(12_000, 2))
    cohort = make_cohort(values, values[:, 0] + random.logistic(size=12_000) > 4)
    assert score(fit(method, cohort), values[:2000])[:, 1].mean() == pytest.approx(
        cohort.base_rates[1], rel=0.3
    )


@ALL_THREE
@pytest.mark.parametrize(
    ("values", "outcomes"),
    [
        pytest.param(np.ones((20, 2)), np.arange(20) % 2, id="nothing varies"),
        pytest.param(np.arange(40.0).reshape(20, 2), np.zeros(20), id="one class"),
        pytest.param(np.arange(40.0).reshape(20, 2), np.arange(20) // 10 * 2, id="no event"),
        pytest.param(np.arange(40.0).reshape(20, 2), np.arange(20) == 3, id="one event"),
        pytest.param(np.arange(4.0).reshape(2, 2), np.arange(2), id="two rows"),
        pytest.param(
            np.arange(40.0).reshape(20, 2) * [1e300, 1e-300], np.arange(20) // 10, id="extreme scales"
        ),
        pytest.param(np.arange(40.0).reshape(20, 2) + 1e15, np.arange(20) // 10, id="tiny differences"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_awkward_cohorts_get_sound_answers(method, values, outcomes):
    result = answer(fit(method, make_cohort(values, outcomes)), values[1])
    assert all(0 < probability < 1 for probability in result["probabilities"].values())
    assert 0 < result["interval"][0] <= result["probabilities"]["c1"] <= result["interval"][1] < 1


def test_the_answer_is_the_same_on_any_number_of_threads(monkeypatch):
    script = (
        "from tests.unlimited import answer; from bedside.methods.ensemble.method import Ensemble;"
        "from tests.cohorts import random_cohort; cohort = random_cohort(rows=700, numbers=20, gaps=0.1);"
        "from bedside.methods import fit; print(answer(fit(Ensemble(), cohort), cohort.values[0]))"
    )
    answers = set()
    for threads in "12":
        monkeypatch.setenv("OPENBLAS_NUM_THREADS", threads)
        answers.add(subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout)
    assert len(answers) == 1


def test_pooling_recovers_the_weights_that_made_the_outcomes():
    random = np.random.default_rng(0)
    members, base_rates = random.dirichlet([2, 2, 2], size=(3, 20_000)), np.array([0.5, 0.3, 0.2])
    weights, gaps = np.array([[1.2, 0.4, -0.1], [0.2, 0.9, 0.3]]), random.random(20_000) ** 2
    truth = pool(members, weights_for(weights, gaps), base_rates)
    held_out = HeldOut(
        members, gaps, (random.random((20_000, 1)) > truth.cumsum(axis=1)).sum(axis=1), np.ones(20_000)
    )
    found = fit_weights(held_out, base_rates, WeightPrior(np.full((2, 3), 0.3), 0.3)).weights
    assert found == pytest.approx(weights.clip(0), abs=0.08)
    assert found[0, 2] == 0


def test_naive_bayes_counts_a_repeated_variable_once():
    findings = np.repeat([0.0, 1, 0, 1], [80, 20, 30, 70])
    cohort = make_cohort(np.column_stack([findings] * 3), np.arange(200) // 100, {0: 2, 1: 2, 2: 2})
    predictor = NaiveBayes().restore(cohort, NaiveBayes().learn(cohort))
    risks = predictor.probabilities(np.array([[1, 1, 1], [1, np.nan, np.nan]]))[:, 1]
    assert risks == pytest.approx(70 / 90, abs=0.005)


@ALL_THREE
def test_the_interval_holds_most_true_risks_and_is_not_vacuous(method):
    covered, widths = [], []
    for seed in range(6):
        random = np.random.default_rng(seed)
        values = random.normal(size=(640, 4))
        risks = 1 / (1 + np.exp(1 - values[:, 0] - (values[:, 1] > 0)))
        predictor = fit(method, make_cohort(values[:600], random.random(600) < risks[:600]))
        lows, highs = np.array([answer(predictor, patient)["interval"] for patient in values[600:]]).T
        covered += [*((lows <= risks[600:]) & (risks[600:] <= highs))]
        widths += [*(highs - lows)]
    assert 0.82 < np.mean(covered) < 0.99
    assert np.mean(widths) < 0.4


def test_a_panel_left_blank_together_says_nothing_either():
    random = np.random.default_rng(0)
    values, outcomes = random.normal(size=(3000, 4)), np.arange(3000) % 2
    values[:, :3] += 2 * random.normal(size=(3000, 1))
    patients = values[:300].copy()
    values[random.random(3000) < np.where(outcomes, 0.8, 0.1), :3] = np.nan
    predictor = fit(Ensemble(), make_cohort(values, outcomes))
    for some in (patients, patients * [np.nan, np.nan, np.nan, 1]):
        assert score(predictor, some)[:, 1].mean() == pytest.approx(0.5, abs=0.05)


def test_the_cheap_risks_of_past_rows_follow_the_models_own(predictor):
    rows = np.random.default_rng(0).permutation(len(predictor.cohort))[:300]
    cheap, own = predictor.past_probabilities(rows), score(predictor, predictor.cohort.values[rows])
    assert np.abs(cheap - own).mean() < 0.04
