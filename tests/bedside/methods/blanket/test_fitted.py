import numpy as np
import pytest
from scipy.special import expit, logit

from bedside.errors import BadInput
from bedside.kernels.arc_search import MAX_CHILDREN, Arcs
from bedside.methods import fit
from bedside.methods.blanket import fitted
from bedside.methods.blanket.method import MarkovBlanket
from bedside.methods.blanket.tables import Tables
from bedside.methods.catalogue import parse_method, read_method
from bedside.methods.prepare.grid import Grid
from tests.blankets import arcs_of
from tests.cohorts import make_cohort, random_cohort
from tests.naive.blanket import is_acyclic
from tests.unlimited import answer

FITTED = MarkovBlanket()


def draw(log_odds, rows, width, seed=0):
    """Correlated numbers with known risks."""
    random = np.random.default_rng(seed)
    values = 0.8 * random.normal(size=(rows, width)) + 0.6 * random.normal(size=(rows, 1))
    risks = expit(log_odds(values.T))
    return make_cohort(values, random.random(rows) < risks), risks


def test_any_option_of_the_papers_method_chooses_it():
    assert parse_method("blanket").estimate == parse_method("blanket:max_variables=9").estimate == "fitted"
    released = FITTED.model_dump(exclude={"estimate"})
    assert read_method(released) == MarkovBlanket(estimate="paper")
    for option in released.keys() - {"name", "max_variables"}:
        assert read_method({"name": "blanket", option: released[option]}).estimate == "paper"
    assert read_method(FITTED.model_dump()) == FITTED
    with pytest.raises(BadInput, match="structure does not apply to estimate=fitted"):
        parse_method("blanket:estimate=fitted,structure=local")


@pytest.mark.parametrize("classes", [2, 3])
def test_the_networks_shown_make_the_number(classes):
    cohort = random_cohort(300, classes=classes, gaps=0.2)
    predictor = fit(FITTED, cohort)
    for patient in cohort.values[:10]:
        result = answer(predictor, patient)
        blankets = result["blankets"]
        structures = [arcs_of(blanket) for blanket in blankets]
        weights = np.array([blanket["weight"] for blanket in blankets])
        assert len(set(structures)) == len(structures)
        assert (np.diff(weights) <= 0).all()
        for name, chance in result["probabilities"].items():
            assert weights @ [blanket["probabilities"][name] for blanket in blankets] == pytest.approx(chance)
        for column, value in enumerate(patient):
            holds = [(0, column + 1) in structure for structure in structures]
            assert result["importance"].get(f"x{column}", 0) == pytest.approx(weights @ holds)
            assert (f"x{column}" in result["contributions"]) == any(holds)
            assert not (np.isnan(value) and any(holds))


def test_each_score_and_prediction_is_that_of_a_direct_solution():
    cohort, _ = draw(lambda x: x[0] + 0.3 * x[1] + x[0] * x[2], 500, 6)
    learnt = FITTED.learn(cohort)
    arcs = Arcs(**{name: learnt[f"arcs/{name}"] for name in Arcs._fields})
    predictor = FITTED.restore(cohort, learnt)
    patient = cohort.values[0].copy()
    factors = predictor._factors(predictor._grid.positions(patient[None]))[0] @ [-1, 1]
    blankets = predictor.explain(patient).evidence["blankets"]
    sums = []
    for blanket in blankets:
        own = [(parent + 1, child + 1) in arcs_of(blanket) for child, parent in arcs.ends.tolist()]
        precision = arcs.precision[np.ix_(own, own)]
        exponents = np.linalg.solve(precision, arcs.potentials[own])
        score = (exponents @ arcs.potentials[own] - np.linalg.slogdet(precision)[1]) / 2
        assert blanket["log_score"] == pytest.approx(score + arcs.log_priors[own].sum())
        sums.append(exponents @ factors[own])
    # One intercept and one slope serve all of a patient's networks.
    log_odds = logit([blanket["probabilities"]["c1"] for blanket in blankets])
    assert len(blankets) > 5
    assert np.polyval(np.polyfit(sums, log_odds, 1), sums) == pytest.approx(log_odds, abs=1e-6)


def test_a_table_without_a_row_is_near_one_fitted_without_it():
    flags = np.arange(60) % 3
    cohort = make_cohort(flags[:, None], np.arange(60) % 7 <= flags, {0: 3})
    grid = Grid.of(cohort, np.arange(1), 12)
    table = Tables(cohort, grid).of_children[0]
    for row in range(6):
        refitted = (
            Tables(cohort.take(np.delete(np.arange(60), row)), grid).of_children[0].log_ratios[flags[row]]
        )
        is_member = np.arange(2) == cohort.outcomes[row]
        left_out = np.where(is_member, table.without_member[flags[row]], table.without_other[flags[row]])
        assert np.abs(left_out - refitted).max() < np.abs(table.log_ratios[flags[row]] - refitted).max() / 3


def test_it_follows_a_curve_and_an_interaction_that_the_papers_method_cuts():
    def truth(x):
        return -1 + x[0] + 0.5 * x[1] ** 2 + 0.8 * x[0] * x[2]

    cohort, _ = draw(truth, 2000, 5)
    patients, risks = draw(truth, 300, 5, seed=1)
    ours, papers = fit(FITTED, cohort), fit(MarkovBlanket(estimate="paper"), cohort)
    errors = [np.abs(each.probabilities(patients.values)[:, 1] - risks).mean() for each in (ours, papers)]
    assert errors[0] < min(0.05, 0.7 * errors[1])
    assert (1, 3) in arcs_of(ours.explain(patients.values[0].copy()).evidence["blankets"][0])


def test_a_copy_of_a_variable_counts_once_and_stands_in_for_it():
    cohort, _ = draw(lambda x: x[0], 2000, 1)
    predictor = fit(FITTED, make_cohort(np.tile(cohort.values, 3), cohort.outcomes))
    risks = predictor.probabilities(np.array([[1, 1, 1], [np.nan, np.nan, 1.0]]))[:, 1]
    assert risks == pytest.approx(expit(1), abs=0.04)


def test_a_network_stays_small_however_many_variables_matter():
    cohort, _ = draw(lambda x: 0.5 * (x[::2] - x[1::2]).sum(axis=0) + x[0] * x[1], 3000, 30)
    structures = [*map(arcs_of, fit(FITTED, cohort).explain(cohort.values[0].copy()).evidence["blankets"])]
    assert max(len({node for arc in own for node in arc} - {0}) for own in structures) == MAX_CHILDREN
    assert all(map(is_acyclic, structures))


@pytest.mark.parametrize("unknown", [[], [0], [0, 1, 2]])
def test_a_rare_event_is_calibrated_in_a_sample_and_with_gaps(unknown, monkeypatch):
    monkeypatch.setattr(fitted, "_MAX_FACTORS", 60_000)
    cohort, _ = draw(lambda x: -4.5 + 1.5 * x[0] + 0.5 * x[1] + 0.4 * x[3], 12_000, 4)
    predictor = fit(FITTED, cohort)
    patients = np.where(np.isin(range(4), unknown), np.nan, cohort.values)
    assert "sample of 3,000" in predictor.notes[0]
    assert predictor.probabilities(patients)[:, 1].mean() == pytest.approx(cohort.base_rates[1], rel=0.07)


def test_noise_with_more_variables_than_rows_gives_no_confident_answer():
    random = np.random.default_rng(0)
    predictor = fit(FITTED, make_cohort(random.normal(size=(60, 500)), np.arange(60) % 2))
    assert -np.log(predictor.probabilities(random.normal(size=(40, 500)))).mean() < np.log(2) + 0.1
    assert "tempered" in predictor.notes[-1]


def test_a_cohort_with_nothing_to_go_on_gives_its_base_rate():
    explanation = fit(FITTED, make_cohort(np.ones((8, 1)), [0, 0, 0, 0, 0, 0, 1, 1])).explain(np.ones(1))
    assert explanation.probabilities == pytest.approx([0.75, 0.25])
    assert explanation.evidence["importance"] == {}


def test_a_blank_that_is_a_finding_is_a_state():
    outcomes = np.arange(200) % 2
    values = np.where(outcomes, np.nan, np.arange(200.0))[:, None]
    predictor = fit(FITTED, make_cohort(values, outcomes, findings=[0]))
    assert predictor.probabilities(np.array([[np.nan], [50.0]]))[:, 1] == pytest.approx([1, 0], abs=0.05)
