import numpy as np
import pytest

from bedside.kernels.path import Criterion, split_gain
from bedside.kernels.scores import marginal_table
from bedside.methods import fit, learn
from bedside.methods.paths.method import DecisionPath
from tests.cohorts import make_cohort, random_cohort
from tests.naive import path as naive
from tests.naive.conditions import meeting, recount
from tests.naive.scores import log_marginal
from tests.unlimited import answer, score


@pytest.mark.parametrize(
    ("same", "other", "expected"),
    [((1, 3), (5, 1), (-7.129542, 0.256426, 0.625)), ((2, 2), (2, 2), (-7.506836, 0, 0))],
)
def test_worked_scores(same, other, expected):
    sides, table = np.array([same, other, np.add(same, other)]), marginal_table(0.5, 2, 10)
    scores = [split_gain(criterion.value, sides, (sum(same), sum(other)), table) for criterion in Criterion]
    scores[0] += log_marginal(sides[2], 0.5)
    assert scores == pytest.approx(expected, abs=1e-6)


def test_the_papers_estimates():
    counts = [28, 3, 40, 62]
    cohort = make_cohort(np.repeat([0, 0, 1, 1], counts)[:, None], np.repeat([0, 1, 0, 1], counts), {0: 2})
    risks = score(fit(DecisionPath(estimate="paper"), cohort), np.array([[0.0], [1.0]]))[:, 1]
    assert risks == pytest.approx([0.109375, 0.606796], abs=1e-6)


@pytest.mark.parametrize("criterion", ["bayes", "gain", "auc"])
@pytest.mark.parametrize("estimate", ["shrunk", "paper"])
@pytest.mark.parametrize(("classes", "gaps"), [(2, 0.0), (3, 0.15)])
def test_paths_match_the_naive_search(criterion, estimate, classes, gaps):
    cohort = random_cohort(150, numbers=3, categories=4, classes=classes, gaps=gaps)
    method = DecisionPath(criterion=criterion, estimate=estimate, strength=5)
    predictor, bins = fit(method, cohort), method.bins(cohort)
    factors = learn(method, cohort).get("factors", 1)
    states = bins.states(cohort.values).tolist()
    rows = list(zip(states, cohort.outcomes.tolist(), strict=True))
    for patient, own, batched in zip(
        cohort.values[:8], states, score(predictor, cohort.values), strict=False
    ):
        steps = naive.search(rows, own, classes, criterion, estimate)
        expected = cohort.class_counts / len(cohort)
        for _, counts in steps:
            prior = 5 * expected if estimate == "shrunk" else np.full(classes, 1 / classes)
            expected = (counts + prior) / (counts + prior).sum()
        if steps:
            expected = expected * factors / (expected * factors).sum()
        [path] = answer(predictor, patient)["paths"]
        assert [condition["variable"] for condition in path["conditions"]] == [
            bins.names[f] for f, _ in steps
        ]
        assert list(path["probabilities"].values()) == batched.tolist() == pytest.approx(expected)


def test_a_path_describes_its_patient_and_recounts():
    made = random_cohort(700, gaps=0.1, classes=3)
    made.values[(made.outcomes == 0) & (np.arange(700) % 3 == 0), 0] = np.nan
    cohort = make_cohort(made.values, made.outcomes, {4: 3, 5: 3, 6: 3}, findings=(0, 4))
    predictor, about_blanks = fit(DecisionPath(criterion="bayes"), cohort), set()
    for patient in cohort.values[:200]:
        result = answer(predictor, patient)
        [path] = result["paths"]
        assert meeting(cohort.schema, patient[None], path["conditions"]).all()
        assert path["counts"] == recount(cohort, path["conditions"])
        assert result["interval"][0] < result["probabilities"]["c1"] < result["interval"][1]
        about_blanks |= {
            condition["variable"] for condition in path["conditions"] if condition.get("missing")
        }
    assert {"x0"} <= about_blanks <= {"x0", "x4"}


def test_shrinking_is_not_overconfident_on_noise():
    random = np.random.default_rng(0)
    cohort = make_cohort(random.normal(size=(200, 400)), random.integers(2, size=200))
    patients = random.normal(size=(300, 400))
    shrunk, paper = (
        score(fit(DecisionPath(discretiser="ebd", estimate=estimate), cohort), patients)[:, 1]
        for estimate in ("shrunk", "paper")
    )
    assert abs(shrunk - 0.5).mean() < 0.1 < abs(paper - 0.5).mean()


@pytest.mark.parametrize("criterion", ["bayes", "gain", "auc"])
def test_a_batch_shares_scores_between_patients_and_changes_no_answer(criterion):
    cohort = random_cohort(400, numbers=6, categories=6, classes=3, gaps=0.2)
    predictor = fit(DecisionPath(criterion=criterion, strength=8), cohort)
    patients = np.ascontiguousarray(cohort.values)
    alone = [predictor.probabilities(patient[None])[0] for patient in patients]
    np.testing.assert_array_equal(predictor.probabilities(patients), alone)
