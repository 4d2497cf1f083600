"""Every method's options, and its answers at the edges. test_contract.py has the rest."""

import json
from functools import cache

import numpy as np
import pytest
from pydantic import TypeAdapter
from sklearn.metrics import log_loss

from bedside.data.results import Result
from bedside.errors import BadInput
from bedside.methods import fit
from bedside.methods.catalogue import METHODS, AnyMethod, method_spec, parse_method, read_method
from tests.cohorts import make_cohort, random_cohort
from tests.unlimited import answer, score

SPECS = [
    *METHODS,
    "blanket:structure=local",
    "blanket:average=false",
    "path:criterion=auc",
    "rules:structure=graph",
]
every_method = pytest.mark.parametrize("spec", SPECS)
any_classes = pytest.mark.parametrize("classes", [2, 3])


@cache
def fitted(spec, classes):
    cohort = random_cohort(600, classes=classes, gaps=0.08)
    training, held_out = cohort.take(np.arange(400)), cohort.take(np.arange(400, 600))
    return fit(parse_method(spec), training), held_out


def meets(cohort, condition):
    column = cohort.schema.columns[condition["variable"]]
    cells, levels = cohort.values[:, column], cohort.schema.variables[column].levels
    if "missing" in condition:
        return np.isnan(cells) == condition["missing"]
    if "levels" in condition:
        return np.isin(cells, [levels.index(level) for level in condition["levels"]])
    return (cells > condition.get("above", -np.inf)) & (cells <= condition.get("at_most", np.inf))


@every_method
@any_classes
def test_it_beats_the_base_rate_and_is_never_certain(spec, classes):
    predictor, held_out = fitted(spec, classes)
    probabilities = score(predictor, held_out.values)
    assert np.allclose(probabilities.sum(axis=1), 1)
    assert ((probabilities > 0) & (probabilities < 1)).all()
    assert log_loss(held_out.outcomes, probabilities) < np.log(classes) - 0.03


@every_method
@any_classes
def test_an_answer_agrees_with_the_batch_and_its_counts_recount(spec, classes):
    predictor, held_out = fitted(spec, classes)
    cohort, patients = predictor.cohort, held_out.values[:25]
    for patient, expected in zip(patients, score(predictor, patients), strict=True):
        result = answer(predictor, patient)
        TypeAdapter(Result).validate_json(json.dumps(result, allow_nan=False), strict=True)
        assert list(result["probabilities"].values()) == pytest.approx(expected, abs=1e-9)
        low, high = result["interval"]
        assert 0 <= low <= result["probabilities"][result["event"]] <= high <= 1
        for group in result.get("paths", []) + result.get("rules", []):
            rows = np.all([np.ones(len(cohort)), *(meets(cohort, c) for c in group["conditions"])], axis=0)
            assert (
                list(group["counts"].values())
                == np.bincount(cohort.outcomes[rows], minlength=classes).tolist()
            )


@every_method
def test_a_value_beyond_the_range_is_scored_at_its_edge(spec):
    predictor, held_out = fitted(spec, 2)
    at_edge, beyond = held_out.values[0].copy(), held_out.values[0].copy()
    at_edge[0] = np.nanmax(predictor.cohort.values[:, 0])
    beyond[0] = at_edge[0] + 3
    assert answer(predictor, beyond)["probabilities"] == answer(predictor, at_edge)["probabilities"]
    assert answer(predictor, beyond)["inputs"][0] == {
        "variable": "x0",
        "value": beyond[0],
        "status": "extreme",
    }


@every_method
@pytest.mark.parametrize("rows", [2, 5, 30])
def test_a_poor_fold_still_gives_an_answer(spec, rows):
    """It lacks a class and a level; one variable is blank throughout, and another constant."""
    values = np.column_stack([np.arange(40.0), np.arange(40) % 2, np.arange(40.0), np.arange(40) // 35])
    values[:30, 2], values[30:, 1] = np.nan, 2
    cohort = make_cohort(values, np.r_[np.arange(30) % 2, [2] * 10], {1: 3})
    predictor = fit(parse_method(spec), cohort.take(np.arange(rows)))
    probabilities = score(predictor, cohort.values)
    assert ((probabilities > 0) & (probabilities < 1)).all()
    json.dumps(answer(predictor, cohort.values[-1]), allow_nan=False)


@pytest.mark.parametrize("name", METHODS)
def test_every_numeric_option_is_bounded(name):
    for option, schema in METHODS[name].model_json_schema()["properties"].items():
        for kind in schema.get("anyOf", [schema]):
            if kind.get("type") in ("integer", "number"):
                assert kind.keys() & {"maximum", "exclusiveMaximum"}, option
                assert kind.keys() & {"minimum", "exclusiveMinimum"}, option


@every_method
def test_a_spec_reads_back_as_written(spec):
    assert method_spec(parse_method(spec)) == spec


@pytest.mark.parametrize(
    ("spec", "chosen"),
    [
        ("path", {"criterion": "guided"}),
        ("path:max_variables=5", {"criterion": "guided"}),
        ("path:estimate=shrunk", {"criterion": "bayes"}),
        ("path:discretiser=mdl", {"criterion": "bayes"}),
        ("rules", {"search": "guided", "max_rules": 16, "max_conditions": 4}),
        ("rules:max_rules=1000,max_conditions=8", {"search": "guided", "max_rules": 1000}),
        ("rules:structure=tree", {"search": "greedy", "max_rules": 1000, "max_conditions": 8}),
        ("rules:width=3,max_rules=16", {"search": "greedy", "max_rules": 16, "max_conditions": 8}),
        ("rules:search=beam,max_conditions=4", {"search": "beam", "max_rules": 1000, "max_conditions": 4}),
    ],
)
def test_a_papers_option_chooses_the_papers_search_and_storing_keeps_it(spec, chosen):
    method = parse_method(spec)
    assert method.model_dump(include=set(chosen)) == chosen
    assert parse_method(method_spec(method)) == method
    assert TypeAdapter(AnyMethod).validate_json(method.model_dump_json()) == method


def test_a_method_stored_by_an_older_release_is_still_the_papers():
    shared = {"discretiser": "mdl", "ebd_prior": "distance", "max_variables": 1000, "estimate": "shrunk"}
    path = {"name": "path", "criterion": "bayes", "strength": None}
    rules = {"name": "rules", "structure": "tree", "search": "greedy", "max_conditions": 8, "max_rules": 1000}
    specs = [method_spec(read_method(shared | own)) for own in (path, rules)]
    assert specs == ["path:criterion=bayes", "rules:search=greedy"]


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("forest", "ensemble, blanket"),
        ("path:depth=2", "criterion"),
        ("path:criterion=x", "'gain'"),
        ("path:auc", "="),
        ("path:criterion=guided,estimate=paper", "estimate does not apply .* such as bayes"),
    ],
)
def test_a_bad_spec_says_what_would_do(spec, cause):
    with pytest.raises(BadInput, match=cause):
        parse_method(spec)
