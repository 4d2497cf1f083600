"""The methods that count groups of past patients: blanks, combinations that nobody had, and intervals."""

import gc
import weakref

import numpy as np
import pytest

from bedside.methods.catalogue import parse_method
from bedside.methods.fitting import fit
from tests.cohorts import make_cohort, random_cohort
from tests.unlimited import answer, score

counting = pytest.mark.parametrize(
    "spec", ["path", "path:criterion=bayes", "rules", "rules:search=greedy", "rules:structure=graph", "cart"]
)


def two_flags(blank_if_event, blank_if_not):
    """The true risks are 10%, 30%, 30% and 50%. The first flag is often blank."""
    random = np.random.default_rng(0)
    values = random.integers(2, size=(12_000, 2)).astype(float)
    events = random.random(len(values)) < 0.1 + 0.2 * values.sum(axis=1)
    for rows, share in ((np.flatnonzero(events), blank_if_event), (np.flatnonzero(~events), blank_if_not)):
        values[rows[: int(share * len(rows))], 0] = np.nan
    return make_cohort(values, events, {0: 2, 1: 2})


@counting
@pytest.mark.parametrize("blanks", [(0.7, 0.1), (0.1, 0.7)])
def test_blanks_that_go_with_the_outcome_bias_nothing(spec, blanks):
    predictor = fit(parse_method(spec), two_flags(*blanks))
    patients = np.array([[0, 0], [1, 0], [0, 1], [1, 1], [np.nan, 0], [np.nan, 1], [1, np.nan]])
    assert score(predictor, patients)[:, 1] == pytest.approx([0.1, 0.3, 0.3, 0.5, 0.2, 0.4, 0.4], abs=0.04)
    assert "Blanks in x0" in predictor.notes[0]


def test_blanks_that_go_with_nothing_leave_a_group_its_own_rate():
    result = answer(fit(parse_method("cart"), two_flags(0.3, 0.3)), np.ones(2))
    counts = result["paths"][0]["counts"]
    assert result["probabilities"]["c1"] == pytest.approx((counts["c1"] + 0.5) / (sum(counts.values()) + 1))
    assert "notes" not in result


@pytest.mark.parametrize("spec", ["path:criterion=bayes", "rules", "rules:search=greedy", "cart", "blanket"])
def test_the_interval_is_for_the_patient_and_not_the_group(spec):
    random = np.random.default_rng(1)
    values = random.normal(size=(2300, 5))
    risks = 1 / (1 + np.exp(1 - values @ [1, 0.6, 0.4, 0.3, 0.3]))
    cohort = make_cohort(values, random.random(len(risks)) < risks)
    predictor = fit(parse_method(spec), cohort.take(np.arange(2000)))
    lows, highs = np.array([answer(predictor, patient)["interval"] for patient in values[2000:]]).T
    assert 0.8 < ((lows <= risks[2000:]) & (risks[2000:] <= highs)).mean() < 0.98
    low, high = answer(predictor, np.full(5, np.nan))["interval"]
    assert high - low < 0.05


def twins():
    """The second column copies the first, so nobody has one without the other. Risks are 4% and 16%."""
    flags = np.arange(600) % 2
    return make_cohort(
        np.column_stack([flags, flags]), np.arange(600) // 2 % 25 < 1 + 3 * flags, {0: 2, 1: 2}
    )


@pytest.mark.parametrize("patient", [[0.0, 1], [1.0, 0]])
def test_a_blanket_falls_back_for_a_combination_that_nobody_had(patient):
    ours, papers = (
        answer(fit(parse_method(spec), twins()), np.array(patient))
        for spec in ("blanket:estimate=paper", "blanket:fall_back=false")
    )
    assert 0.03 < ours["probabilities"]["c1"] < 0.17 < 0.3 < papers["probabilities"]["c1"]
    structures = [[(each["parents"], each["weight"]) for each in own["blankets"]] for own in (ours, papers)]
    assert structures[0] == structures[1]


def test_a_combination_that_was_seen_gets_the_papers_number():
    patients = np.array([[0.0, 0], [1, 1]])
    ours, papers = (
        score(fit(parse_method(spec), twins()), patients)
        for spec in ("blanket:estimate=paper", "blanket:fall_back=false")
    )
    assert np.array_equal(ours, papers)


def test_a_shrunk_rule_names_the_class_that_most_of_its_patients_had():
    flags = np.arange(425) < 25
    cohort = make_cohort(
        flags[:, None], np.where(flags, np.arange(425) < 14, np.arange(425) % 10 == 0), {0: 2}
    )
    rule = fit(parse_method("rules:strength=30"), cohort).rule_set()[-1]
    assert (rule["predicts"], rule["true_positives"], rule["false_positives"]) == ("c1", 14, 11)
    assert rule["probabilities"]["c1"] < 0.5


@pytest.mark.parametrize("spec", ["blanket", "blanket:structure=local", "path", "rules", "cart", "ensemble"])
def test_a_dropped_model_frees_its_cohort_without_the_collector(spec):
    cohort = random_cohort(200, gaps=0.05)
    predictor, held = fit(parse_method(spec), cohort), weakref.ref(cohort)
    # Compiling leaves cycles of its own, which hold the first call's frames.
    answer(predictor, cohort.values[0])
    gc.collect()
    gc.disable()
    try:
        answer(predictor, cohort.values[1])
        del predictor, cohort
        assert held() is None
    finally:
        gc.enable()
