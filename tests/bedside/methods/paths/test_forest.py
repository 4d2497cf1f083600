import numpy as np
import pytest

from bedside.data.types import unnest
from bedside.kernels.bits import pack
from bedside.methods import fit
from bedside.methods.paths.forest import Growth, PathForest
from bedside.methods.prepare.grid import Grid
from tests.cohorts import make_cohort, random_cohort
from tests.naive.forest import path_estimate


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("growth", [Growth(), Growth(3, 5, min_rows=20, draws_by_depth=True)])
def test_a_path_is_the_one_grown_on_lists_of_rows(classes, growth):
    cohort = random_cohort(rows=2500, classes=classes, gaps=0.15)
    learnt = PathForest().learn_with(cohort, growth)
    grid = Grid.restore(cohort.schema, unnest("grid", learnt))
    seen = np.random.default_rng(1).random(len(cohort)) < 0.75
    sample = np.concatenate([pack(seen[cohort.outcomes == outcome]) for outcome in range(classes)])
    predictor = PathForest().restore(cohort, {**learnt, "samples": sample[None]})
    patients = random_cohort(rows=60, gaps=0.3, seed=5).values
    compared = 0
    for position, ours in zip(grid.positions(patients), predictor.probabilities(patients), strict=True):
        expected, tied = path_estimate(cohort, grid.bins, np.flatnonzero(seen), position, 0, growth)
        if not tied:
            compared += 1
            assert ours == pytest.approx(expected)
    assert compared >= 20


def test_a_patient_gets_the_same_answer_alone_as_in_a_batch():
    predictor = fit(PathForest(), random_cohort(gaps=0.1))
    patients = random_cohort(rows=40, gaps=0.4, seed=2).values
    alone = [predictor.probabilities(patient[None])[0] for patient in patients]
    assert np.array_equal(predictor.probabilities(patients), alone)


def test_finds_an_interaction_that_no_variable_shows_alone():
    values = np.random.default_rng(0).normal(size=(1500, 3))
    predictor = fit(PathForest(), make_cohort(values, values[:, 0] * values[:, 1] > 0))
    risks = predictor.probabilities(np.array([[1.0, 1, 0], [-1, -1, 0], [1, -1, 0], [-1, 1, 0]]))[:, 1]
    assert risks[:2].min() > 0.8
    assert risks[2:].max() < 0.2
