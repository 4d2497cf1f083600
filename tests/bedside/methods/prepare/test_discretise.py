from math import exp

import numpy as np
import pytest

from bedside.kernels.cuts import ebd_distance, ebd_thesis, tally
from bedside.kernels.scores import marginal_table
from bedside.methods.prepare.bins import shortest_between
from bedside.methods.prepare.discretise import discretise
from bedside.methods.prepare.screen import sorted_runs
from tests.cohorts import make_cohort
from tests.naive import cuts as naive

FOUR = make_cohort([[1.2], [2.3], [3.2], [4.3]], [1, 1, 0, 0])
EIGHT = make_cohort(np.arange(1, 9)[:, None], [1, 1, 1, 1, 0, 0, 0, 0])


def ebd_score(cohort, prior):
    [(_, values, runs)] = sorted_runs(cohort, np.array([0]))
    spans, below = np.empty((len(cohort), 2)), np.empty((len(cohort) + 1, 2), np.int64)
    cells = tally(values[0], runs, 100, spans, below)
    arguments = below, cells, marginal_table(1.0, 2, len(cohort)), np.zeros(cells, bool)
    return exp(ebd_thesis(*arguments) if prior == "thesis" else ebd_distance(spans, *arguments))


def test_worked_examples():
    assert discretise(FOUR, "mdl").cuts.tolist() == [3.0]
    assert len(discretise(FOUR, "ebd")) == 0
    assert ebd_score(FOUR, "distance") == pytest.approx(0.0202177, rel=1e-5)
    assert discretise(EIGHT, "ebd").cuts.tolist() == [4.5]
    assert ebd_score(EIGHT, "distance") == pytest.approx(0.00179634, rel=1e-5)
    assert discretise(EIGHT, "ebd", "thesis").cuts.tolist() == [4.5]
    assert ebd_score(EIGHT, "thesis") == pytest.approx(1 / 1800)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(
    ("discretiser", "prior"), [("mdl", "distance"), ("ebd", "distance"), ("ebd", "thesis")]
)
def test_cuts_match_the_naive_search(seed, discretiser, prior):
    random = np.random.default_rng(seed)
    classes = 2 + seed % 2
    steps = random.integers(8, size=90)
    outcomes = np.where(
        random.random(90) < 0.85, random.integers(classes, size=4)[steps // 2], steps % classes
    )
    values = np.cumsum(random.integers(1, 50, size=8))[steps].astype(float)
    values[:5] = np.nan
    pairs = list(zip(values[5:].tolist(), outcomes[5:].tolist(), strict=True))
    expected = naive.mdl(pairs, classes) if discretiser == "mdl" else naive.ebd(pairs, classes, prior)
    cuts = discretise(make_cohort(values[:, None], outcomes, classes=classes), discretiser, prior).cuts
    assert [values[values <= cut].max() for cut in cuts] == expected


@pytest.mark.parametrize("discretiser", ["mdl", "ebd"])
def test_a_large_cohort_is_cut_near_its_true_steps(discretiser):
    random = np.random.default_rng(0)
    values = random.random((40_000, 2))
    outcomes = random.random(40_000) < np.where(abs(values[:, 1] - 0.5) < 0.2, 0.7, 0.2)
    bins = discretise(make_cohort(values, outcomes), discretiser)
    assert bins.columns.tolist() == [1]
    assert bins.cuts == pytest.approx([0.3, 0.7], abs=0.005)


def test_a_variable_with_one_state_is_dropped_unless_its_blanks_are_findings():
    column = [1, 1, np.nan, np.nan]
    cohort = make_cohort(np.array([column] * 4).T, [0, 0, 1, 1], levels={0: 2, 1: 2}, findings=(1, 3))
    bins = discretise(cohort)
    assert bins.columns.tolist() == [1, 3]
    assert bins.arities.tolist() == [3, 2]


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (4, 5, 4.5),
        (57, 61, 60),
        (-0.3, 0.2, 0),
        (-8.26, -8.21, -8.23),
        (0.1, 0.1 + 0.2, 0.2),
        (940, 1800, 1000),
        (1.1e-7, 1.3e-7, 1.2e-7),
        (-1.7e308, 1.7e308, 0),
        (1.0, np.nextafter(1.0, 2).item(), 1.0),
    ],
)
def test_shortest_decimal(low, high, expected):
    assert repr(shortest_between(float(low), float(high))) == repr(float(expected))
