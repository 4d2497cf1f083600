"""The rules and blankets beside a pooled answer. They take no part in the number."""

from bisect import bisect_left
from dataclasses import replace
from math import inf, isnan, nan
from typing import NamedTuple, cast

import numpy as np

from bedside.data import Arrays, Cohort, Evidence, Floats, Rule, Withheld, nest, rows_meeting, unnest
from bedside.methods.blanket.method import MarkovBlanket
from bedside.methods.prepare.sampling import subsample_rows
from bedside.methods.rules.method import BayesianRules

BLANKETS = 3
# Tempering would cost five more fits, on variables that were already screened with every row. Only the
# heaviest few blankets are shown, so the search stops at its first quiet step.
_BLANKET = MarkovBlanket(temper=False, patience=1, max_variables=30)
# Several sets, so that a patient with gaps still meets a rule. The variable of a set of one-condition rules
# is kept out of the sets after it.
_RULE_SETS = {
    f"rules{place}": BayesianRules(structure="tree", search="greedy", strength=1, max_conditions=length)
    for place, length in enumerate((3, 1, 2, 1, 1, 1))
}
_SEARCH_ROWS = 50_000
_MIN_RULE_ROWS = 10


def learn_evidence(cohort: Cohort) -> Arrays:
    """The arrays of the blanket model and of each rule set."""
    learnt = dict(nest("blanket", _BLANKET.learn(cohort)))
    sample = cohort.take(subsample_rows(cohort, _SEARCH_ROWS))
    for name, method in _RULE_SETS.items():
        own = method.learn(sample)
        learnt |= nest(name, own)
        if method.max_conditions == 1:
            for condition in method.restore(sample, own).rule_set()[0]["conditions"]:
                sample.values[:, cohort.schema.columns[condition["variable"]]] = np.nan
    return learnt


class RulesAndBlankets:
    """Every rule that the patient's known values meet. The answer keeps one that agrees with its number."""

    def __init__(self, cohort: Cohort, learnt: Arrays) -> None:
        self._blanket = _BLANKET.restore(cohort, unnest("blanket", learnt))
        rule_sets = (method.restore(cohort, unnest(name, learnt)) for name, method in _RULE_SETS.items())
        self._rules = [
            rule
            for rule_set in rule_sets
            for rule in rule_set.rule_set()
            if rule["conditions"] and sum(rule["counts"].values()) >= _MIN_RULE_ROWS
        ]
        tested = {condition["variable"] for rule in self._rules for condition in rule["conditions"]}
        self._indexes = [_RuleIndex.of(self._rules, cohort, name) for name in sorted(tested)]

    def __call__(self, patient: Floats) -> Evidence:
        values = patient.tolist()
        met = (1 << len(self._rules)) - 1
        for column, upper_bounds, passed, passed_by_blank in self._indexes:
            met &= (
                passed_by_blank
                if isnan(values[column])
                else passed[bisect_left(upper_bounds, values[column])]
            )
        rules: list[Rule | Withheld] = []
        while met:
            rules.append(self._rules[place := met.bit_length() - 1].copy())
            met ^= 1 << place
        return {"rules": rules, **self._blanket.top_blankets(patient, BLANKETS)[1]}


class _RuleIndex(NamedTuple):
    """For each value of one variable, the rules whose conditions on it hold, as the bits of an integer."""

    column: int
    # The highest value of each range in which no rule's test changes.
    upper_bounds: list[float]
    passed: list[int]
    passed_by_blank: int

    @classmethod
    def of(cls, rules: list[Rule], cohort: Cohort, name: str) -> "_RuleIndex":
        alone = cohort.select([name])
        tests = [[test for test in rule["conditions"] if test["variable"] == name] for rule in rules]
        cuts = {test.get(end, inf) for own in tests for test in own for end in ("above", "at_most")}
        upper_bounds = [*map(float, range(alone.schema.level_counts[0]))] or sorted(
            cast(set[float], cuts) | {inf}
        )
        probes = replace(alone, values=np.c_[[*upper_bounds, nan]])
        anything = np.ones(len(upper_bounds) + 1, np.bool_)
        passing = [
            np.all([anything, *(rows_meeting(probes, test) for test in own)], 0).tolist() for own in tests
        ]
        *passed, by_blank = (
            sum(flag << rule for rule, flag in enumerate(flags)) for flags in zip(*passing, strict=True)
        )
        return cls(cohort.schema.columns[name], upper_bounds, passed, by_blank)
