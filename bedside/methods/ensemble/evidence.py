"""The rules and blankets beside a pooled answer. They take no part in the number."""

from collections.abc import Container

import numpy as np

from bedside.arrays import Arrays, Floats, nest, unnest
from bedside.cohort import Cohort
from bedside.methods.blanket.method import MarkovBlanket
from bedside.methods.rules.method import BayesianRules
from bedside.prepare.sample import sample_rows
from bedside.results import Evidence, Rule, Withheld

BLANKETS = 3
# Tempering would cost five more fits, on variables that were already screened with every row.
_BLANKET = MarkovBlanket(temper=False)
# Tried in turn, so that a patient with gaps still meets a rule. The variable of a set of one-condition rules
# is kept out of the sets after it.
_RULE_SETS = {
    f"rules{place}": BayesianRules(structure="tree", search="greedy", strength=1, max_conditions=length)
    for place, length in enumerate((3, 1, 2, 1, 1, 1))
}
_SEARCH_ROWS = 50_000


def learn_evidence(cohort: Cohort) -> Arrays:
    learnt = dict(nest("blanket", _BLANKET.learn(cohort)))
    sample = cohort.take(sample_rows(cohort, _SEARCH_ROWS))
    for name, method in _RULE_SETS.items():
        own = method.learn(sample)
        learnt |= nest(name, own)
        if method.max_conditions == 1:
            for condition in method.restore(sample, own).rule_set()[0]["conditions"]:
                sample.values[:, cohort.schema.columns[condition["variable"]]] = np.nan
    return learnt


class RulesAndBlankets:
    def __init__(self, cohort: Cohort, learnt: Arrays) -> None:
        self._blanket = _BLANKET.restore(cohort, unnest("blanket", learnt))
        self._rule_sets = [
            method.restore(cohort, unnest(name, learnt)) for name, method in _RULE_SETS.items()
        ]

    def __call__(self, patient: Floats, known: Container[str]) -> Evidence:
        return {"rules": self._rules_met(patient, known), **self._blanket.heaviest(patient, BLANKETS)[1]}

    def _rules_met(self, patient: Floats, known: Container[str]) -> list[Rule | Withheld]:
        for rule_set in self._rule_sets:
            for rule in rule_set.explain(patient).evidence["rules"]:
                tests = [] if "withheld" in rule else rule["conditions"]
                if tests and all(test["variable"] in known for test in tests):
                    return [rule]
        return []
