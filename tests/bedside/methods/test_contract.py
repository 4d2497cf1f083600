"""What every method promises, for every kind of outcome and grouping, by the road that users take."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import polars as pl
import pytest
from scipy.special import logit

import bedside
from bedside.methods.catalogue import METHODS

PATIENTS = 300
KINDS = ("two classes", "several classes", "timed", "competing")
TIMED = KINDS[2:]
SPECS = (*METHODS, "score:variable=age", "cox")
# These are tried on two classes alone.
OPTIONS = (
    "path:estimate=paper",
    "path:criterion=auc",
    "rules:estimate=paper",
    "rules:structure=graph",
    "blanket:estimate=paper",
    "blanket:structure=local",
    "blanket:average=false",
)
DIRECTED = ("ensemble", "additive", "logistic", "cox")
STAGES = ("I", "II", "III", "IV")
VARIABLES = ("age", "ph", "marker", "stage", "sex")
DIRECTIONS = {
    "ph": {"direction": "down"},
    "marker": {"direction": "up"},
    "stage": {"direction": "up", "order": STAGES},
}


def cases(specs=SPECS, kinds=KINDS, with_options=False):
    pairs = [(spec, kind) for spec in specs for kind in kinds if spec != "cox" or kind in TIMED]
    options = [(spec, KINDS[0]) for spec in OPTIONS if with_options]
    return pytest.mark.parametrize(("spec", "kind"), pairs + options)


@cache
def ward(kind, seed=0):
    """A row for each patient. The risk turns back in `ph` and `stage`, and `marker` only follows `age`."""
    random = np.random.default_rng(seed)
    age, ph, noise = random.normal(size=(3, PATIENTS))
    stage = random.integers(4, size=PATIENTS)
    sex = random.integers(2, size=PATIENTS)
    signal = age - 0.5 * ph + 0.4 * ph**2 + np.array([-1, 0, 1, 0])[stage] + 0.6 * ph * sex - 0.5
    columns = {
        "age": (60 + 10 * age).round(),
        "ph": (7.4 + ph / 15).round(3),
        "marker": np.where(random.random(PATIENTS) < 0.1, np.nan, 10 - age + 0.6 * noise).round(2),
        "stage": np.array(STAGES)[stage],
        "sex": np.array(["female", "male"])[sex],
    }
    if kind in TIMED:
        times = random.exponential([8 / np.exp(0.7 * signal), np.full(PATIENTS, 20), 25 / np.exp(ph / 2)])
        times = times if kind == "competing" else times[:2]
        columns["years"] = times.min(axis=0).round(3) + 0.001
        columns["status"] = np.array(["died", "censored", "transplant"])[times.argmin(axis=0)]
    else:
        cuts = [0.3] if kind == "two classes" else [0.5, -1]
        places = np.digitize(signal + random.logistic(size=PATIENTS), cuts, right=False)
        columns["status"] = np.array(["home", "died"] if len(cuts) == 1 else ["died", "ward", "home"])[places]
    return pl.DataFrame(columns, nan_to_null=True)


def read(table, kind, **options):
    timing = {"time": "years", "horizon": [4, 1, 7], "censored": "censored"} if kind in TIMED else {}
    with warnings.catch_warnings(action="ignore"):
        return bedside.read_cohort(table, outcome="status", event="died", **timing, **options)


@cache
def copied(kind, copies, seed=0):
    rows = np.repeat(np.arange(PATIENTS), copies)
    return read(ward(kind, seed)[rows].with_columns(patient_id=1000 + rows), kind, group="patient_id")


@cache
def plain(spec, kind):
    return bedside.fit(read(ward(kind), kind), spec)


@cache
def repeated(spec, kind):
    return bedside.fit(copied(kind, 50 if kind in ("two classes", "timed") else 6), spec)


def known_to(model, table):
    return table.select(name for name in VARIABLES if name in model.schema.columns)


def risks(model, table):
    """(patients, horizons): the event's risks."""
    scored = model.predict(known_to(model, table), accept_extremes=True)
    assert scored["error"].null_count() == len(table)
    return scored.select(pl.selectors.starts_with("p_died")).to_numpy()


def answers(model, table):
    return [model.explain(row, accept_extremes=True) for row in known_to(model, table).to_dicts()]


def answer_for_nobody(model):
    return model.answer(np.full(len(model.schema.variables), np.nan))


def half_unknown(table, kept=()):
    random = np.random.default_rng(0)
    hidden = {name: pl.Series(random.random(len(table)) < 0.5) for name in VARIABLES if name not in kept}
    return table.with_columns(pl.when(~rows).then(pl.col(name)) for name, rows in hidden.items())


def assert_alike(model, other, kind, points):
    """New patients' risks differ by under so many points on average, and the intervals' width by a third."""
    patients = ward(kind, seed=1)[:60]
    assert np.abs(risks(model, patients) - risks(other, patients)).mean() < points / 100
    widths = [sum(np.ptp(each["interval"]) for each in answers(own, patients[:8])) for own in (model, other)]
    assert widths[1] == pytest.approx(widths[0], rel=1 / 3)


@cases(with_options=True)
def test_the_order_of_the_rows_changes_nothing(spec, kind):
    shuffled = bedside.fit(read(ward(kind).sample(fraction=1, shuffle=True, seed=0), kind), spec)
    patients = ward(kind, seed=1)[:60]
    assert risks(shuffled, patients) == pytest.approx(risks(plain(spec, kind), patients), abs=1e-9)


@cases(with_options=True)
def test_copies_of_each_patient_are_no_more_evidence(spec, kind):
    points = 4 if spec in ("ensemble", "path-forest") else 1
    assert_alike(plain(spec, kind), repeated(spec, kind), kind, points)


@cases(kinds=["two classes", "competing"])
def test_the_patients_of_a_site_count_in_full(spec, kind):
    in_sites = ward(kind).with_columns(site=np.array([*"ABCDEFGHIJ"])[np.arange(PATIENTS) % 10])
    model = bedside.fit(read(in_sites, kind, group="site"), spec)
    # Inner folds now go by site, so a tree may be pruned otherwise. With nothing known that is no matter: the
    # interval shows the effective number of patients alone.
    widths = [np.ptp(answer_for_nobody(own)["interval"]) for own in (plain(spec, kind), model)]
    assert widths[1] == pytest.approx(widths[0], rel=1 / 3)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("copies", [6, 50])
def test_copies_do_not_move_a_recalibration(kind, copies):
    once, many = (bedside.recalibrate(plain("additive", kind), copied(kind, each, 2)) for each in (1, copies))
    assert_alike(once, many, kind, points=1e-4)


@cases()
def test_the_mean_risk_of_the_training_rows_is_their_rate(spec, kind):
    model = plain(spec, kind)
    rate = model.cohort.base_rates[model.schema.outcome.event_index]
    assert risks(model, ward(kind))[:, 0].mean() == pytest.approx(rate, rel=0.1)


@cases(with_options=True)
def test_a_patient_with_gaps_gets_a_whole_answer_and_one_with_nothing_the_base_rate(spec, kind):
    model = plain(spec, kind)
    patients = half_unknown(ward(kind, seed=1)[:8], kept=["age"])
    for result, risk in zip(answers(model, patients), risks(model, patients)[:, 0], strict=True):
        assert result["probabilities"]["died"] == pytest.approx(risk, abs=1e-9)
        assert 0 < result["interval"][0] <= result["probabilities"]["died"] <= result["interval"][1] < 1
        assert_contributions_add_up(result)
    nobody = answer_for_nobody(model)
    assert nobody["probabilities"] == pytest.approx(nobody["base_rates"], abs=0.01)
    assert {given["status"] for given in nobody["inputs"]} == {"unknown"}


def assert_contributions_add_up(result):
    if "contributions" in result:
        step = logit(result["probabilities"]["died"]) - logit(result["base_rate"])
        assert sum(result["contributions"].values()) == pytest.approx(step, abs=1e-8)


@cache
def directed(spec, kind):
    return bedside.fit(read(ward(kind), kind, dictionary={"variables": DIRECTIONS}), spec)


def worst_reversal(model, kind, has_gaps):
    """The furthest that any patient's risk moves against a direction, at any horizon."""
    worst = 0
    rising = {"ph": np.linspace(7.6, 7.2, 12), "marker": np.linspace(7, 13, 12), "stage": np.array(STAGES)}
    for name, values in rising.items():
        patients = ward(kind, seed=1)[:20]
        patients = half_unknown(patients) if has_gaps else patients.drop_nulls()
        varied = patients.drop(name).join(
            pl.DataFrame({name: values}), how="cross", maintain_order="left_right"
        )
        curves = risks(model, varied).reshape(len(patients), len(values), -1)
        worst = max(worst, (np.maximum.accumulate(curves, axis=1) - curves).max())
    return worst


@cases(DIRECTED, ["two classes", "timed"])
def test_a_direction_holds_where_the_data_go_against_it(spec, kind):
    model = directed(spec, kind)
    assert worst_reversal(plain(spec, kind), kind, has_gaps=False) > 0.02
    assert worst_reversal(model, kind, has_gaps=False) < 1e-12
    assert worst_reversal(model, kind, has_gaps=True) < (0.01 if spec == "ensemble" else 1e-12)
    assert not any("direction" in note for note in model.notes)
    for result in answers(model, half_unknown(ward(kind, seed=1)[:5], kept=["marker"])):
        assert_contributions_add_up(result)
    # What agrees with the direction is still learnt.
    early, late = (model.explain({"stage": stage})["probabilities"]["died"] for stage in ("I", "III"))
    assert late > early + 0.05


@cases(DIRECTED, ["competing"])
def test_with_a_competing_event_a_direction_binds_the_events_hazard(spec, kind):
    model = directed(spec, kind)
    patient = {"age": 60, "marker": 10, "stage": "II", "sex": "female"}
    chances = [model.explain({**patient, "ph": ph})["probabilities"] for ph in np.linspace(7.55, 7.25, 9)]
    died, transplant, event_free = (
        np.array([each[name] for each in chances]) for name in ("died", "transplant", "event_free")
    )
    # The hazard over the whole time for logistic, and otherwise the share of the cumulative hazard.
    hazards = died / event_free if spec == "logistic" else -np.log(event_free) * died / (died + transplant)
    assert np.diff(np.log(hazards)).min() > (-1e-12 if spec == "logistic" else -0.005)
    assert transplant[0] > transplant[-1]


@cases([spec for spec in METHODS if spec not in DIRECTED], ["two classes", "timed"])
def test_any_other_method_says_that_it_ignores_directions(spec, kind):
    with pytest.warns(UserWarning, match=f"{spec} does not honour the directions") as caught:
        model = directed(spec, kind)
    assert str(caught[0].message) in model.notes
    assert not any("direction" in note for note in plain(spec, kind).notes)


def assert_saved_whole(model, kind, path):
    """The loaded model gives the same answers, in any order and on any thread."""
    model.save(path)
    loaded = bedside.load(path)
    patients = half_unknown(ward(kind, seed=1)[:6], kept=["age"])
    with ThreadPoolExecutor(3) as pool:
        backwards = [*pool.map(lambda row: answers(loaded, row)[0], patients.reverse().iter_slices(1))]
    assert backwards[::-1] == answers(model, patients)


@cases(with_options=True)
def test_a_model_of_repeated_rows_is_saved_whole(spec, kind, tmp_path):
    assert_saved_whole(repeated(spec, kind), kind, tmp_path / "ward.bedside")


@cases(DIRECTED, ["two classes", "competing"])
def test_a_model_with_directions_is_saved_whole(spec, kind, tmp_path):
    assert_saved_whole(directed(spec, kind), kind, tmp_path / "ward.bedside")
