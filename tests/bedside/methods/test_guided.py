"""Guided paths and rules: their size, their counts, their risks, and the mean risk of a rare event."""

import csv
import warnings
from functools import cache

import numpy as np
import polars as pl
import pytest

import bedside
from bedside.methods.catalogue import parse_method
from bedside.methods.fitting import fit
from tests.app.cli.offline import meets
from tests.cohorts import make_cohort, random_cohort
from tests.naive.conditions import meeting
from tests.unlimited import answer, score


def ward(rows, kind):
    """A table with gaps, a category of many levels, and a test whose absence is a finding."""
    random = np.random.default_rng(0)
    age, urea, lactate, pulse = random.normal(size=(4, rows))
    unit = random.integers(6, size=rows)
    is_tested = random.random(rows) < 0.7
    signal = age + 0.7 * urea + 0.4 * pulse + unit % 2 + np.where(is_tested, 0.6 * lactate, -1) - 1
    columns = {
        "age": (60 + 10 * age).round(),
        "urea": np.where(random.random(rows) < 0.1, np.nan, 8 + 2 * urea).round(1),
        "lactate": np.where(is_tested, 4 + lactate, np.nan).round(1),
        "pulse": (80 + 10 * pulse).round(),
        "unit": np.array([*"ABCDEF"])[unit],
    }
    if kind == "timed":
        died, lost = random.exponential([8 / np.exp(signal), np.full(rows, 15)])
        columns["years"] = np.minimum(died, lost).round(3) + 0.001
        columns["status"] = np.where(died < lost, "died", "censored")
    else:
        places = np.digitize(signal + random.logistic(size=rows), [0, -1.5 if kind == "several" else -99])
        columns["status"] = np.array(["died", "home", "ward"])[places]
    return pl.DataFrame(columns, nan_to_null=True)


@pytest.mark.parametrize("spec", ["path", "rules"])
@pytest.mark.parametrize(("rows", "kind"), [(60, "two"), (900, "two"), (900, "several"), (900, "timed")])
def test_groups_are_short_and_recount_in_the_file(spec, rows, kind, tmp_path):
    file = tmp_path / "ward.csv"
    table = ward(rows, kind)
    table.write_csv(file)
    timing = {"time": "years", "horizon": 4, "censored": "censored"} if kind == "timed" else {}
    dictionary = {"variables": {"lactate": {"blank_is_finding": True}}}
    with warnings.catch_warnings(action="ignore"):
        cohort = bedside.read_cohort(file, outcome="status", event="died", dictionary=dictionary, **timing)
    model = bedside.fit(cohort, spec)
    records = [*csv.DictReader(file.read_text().splitlines())]
    results = [model.explain(row) for row in table.select(*model.schema.columns)[:40].to_dicts()]
    assert any("model guided the choice of conditions" in note for note in results[0]["notes"])
    groups = model.rules() or [result["paths"][0] for result in results]
    for group in groups:
        assert 1 <= len(group["conditions"]) <= 4
        statuses = [record["status"] for record in records if meets(record, group["conditions"])]
        assert group["counts"] == {name: statuses.count(name) for name in group["counts"]}
        assert spec == "rules" or len(statuses) >= min(20, rows / 5)
    if spec == "path":
        assert all(meets(record, group["conditions"]) for record, group in zip(records, groups, strict=False))
    else:
        risks = [rule["probabilities"]["died"] for rule in groups]
        assert 2 <= len(risks) <= 16
        assert risks == sorted(risks, reverse=True)
        for record in records:
            assert not record["urea"] or sum(meets(record, rule["conditions"]) for rule in groups) == 1


def test_a_rules_risk_is_its_own_rate_with_the_guides_counted_as_fifty_patients():
    cohort = random_cohort(800)
    guided = score(fit(parse_method("additive"), cohort), cohort.values)[:, 1]
    for rule in fit(parse_method("rules"), cohort).rule_set():
        members = meeting(cohort.schema, cohort.values, rule["conditions"])
        by_hand = (cohort.outcomes[members].sum() + 50 * guided[members].mean()) / (members.sum() + 50)
        assert rule["probabilities"]["c1"] == pytest.approx(by_hand)


def test_a_paths_odds_are_one_multiple_of_what_its_answer_shows():
    cohort = random_cohort(800)
    predictor = fit(parse_method("path"), cohort)
    multiples = []
    for patient in cohort.values[:30]:
        result = answer(predictor, patient)
        [path] = result["paths"]
        by_hand = (path["counts"]["c1"] + 20 * path["expected"]) / (sum(path["counts"].values()) + 20)
        risk = result["probabilities"]["c1"]
        multiples.append(risk / (1 - risk) * (1 - by_hand) / by_hand)
    assert multiples == pytest.approx([multiples[0]] * 30)
    assert multiples[0] == pytest.approx(1, abs=0.1)


def test_a_whole_number_is_cut_at_whole_numbers():
    random = np.random.default_rng(0)
    weeks = random.normal(38, 3, 900).round()
    cohort = make_cohort(weeks[:, None], weeks + 2 * random.logistic(size=900) < 37)
    conditions = [rule["conditions"][0] for rule in fit(parse_method("rules"), cohort).rule_set()]
    assert len(conditions) > 4
    assert all(condition.get("at_most", 0) % 1 == 0 for condition in conditions)


def test_the_limits_hold_and_levels_of_like_risk_share_a_rule():
    random = np.random.default_rng(0)
    values = np.column_stack([random.integers(6, size=3000), random.normal(size=(3000, 2))])
    events = 2 * (values[:, 0] % 2) + 0.4 * values[:, 1:].sum(axis=1) + random.logistic(size=3000) > 1
    cohort = make_cohort(values, events, {0: 6})
    high, low = fit(parse_method("rules:max_rules=2"), cohort).rule_set()
    assert high["conditions"] == [{"variable": "x0", "levels": ["v1", "v3", "v5"]}]
    assert low["conditions"] == [{"variable": "x0", "levels": ["v0", "v2", "v4"]}]
    rules = fit(parse_method("rules:max_conditions=2"), cohort).rule_set()
    assert max(len(rule["conditions"]) for rule in rules) == 2


@cache
def rare_event():
    """2,000 patients to learn from, and 4,000 more whose true risks are known. One in 15 has the event."""
    random = np.random.default_rng(0)
    values = random.normal(size=(6000, 10))
    values[:, 4:] = values[:, 4:] > 1.2
    risks = 1 / (1 + np.exp(3.9 - values @ [1, 0.5, 0.3, 0.3, 1.2, 1, 0.8, 0.6, 0.5, 0.4]))
    cohort = make_cohort(values, random.random(6000) < risks, dict.fromkeys(range(4, 10), 2))
    return cohort.take(np.arange(2000)), values[2000:], risks


@pytest.mark.parametrize(
    "spec", ["path", "rules", "path:criterion=bayes", "path:strength=30", "rules:search=greedy"]
)
def test_a_rare_events_mean_risk_is_right_in_new_patients(spec):
    cohort, patients, risks = rare_event()
    # No method can know by how much its own cohort's rate was off.
    luck = cohort.base_rates[1] / risks[:2000].mean()
    predicted = score(fit(parse_method(spec), cohort), patients)[:, 1]
    assert luck * risks[2000:].mean() / predicted.mean() == pytest.approx(1, abs=0.07)


def test_a_paths_interval_is_for_the_patient():
    """It is about as narrow as its guide's, so one cohort's luck decides the coverage, and ten are drawn."""
    held, widths = [], []
    for seed in range(10):
        random = np.random.default_rng(seed)
        values = random.normal(size=(1040, 5))
        risks = 1 / (1 + np.exp(1 - values @ [1, 0.6, 0.4, 0.3, 0.3] - 0.4 * values[:, 0] * values[:, 1]))
        cohort = make_cohort(values, random.random(len(risks)) < risks).take(np.arange(1000))
        predictor = fit(parse_method("path"), cohort)
        lows, highs = np.array([answer(predictor, patient)["interval"] for patient in values[1000:]]).T
        held.append((lows <= risks[1000:]) & (risks[1000:] <= highs))
        widths.append(highs - lows)
    assert 0.85 < np.mean(held) < 0.98
    assert np.mean(widths) < 0.3
    assert np.ptp(answer(predictor, np.full(5, np.nan))["interval"]) < 0.06
