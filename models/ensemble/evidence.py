"""The rules and blankets beside a pooled answer. They take no part in the number."""

from collections.abc import Container

from models.arrays import Arrays, Floats, nest, unnest
from models.blanket.method import MarkovBlanket
from models.cohort import Cohort
from models.results import Evidence, Rule, Withheld
from models.rules.method import BayesianRules

BLANKETS = 3
# Tempering would cost five more fits, on variables that were already screened with every row.
_BLANKET = MarkovBlanket(temper=False)
# Longest first. A patient who lacks a variable that a long rule tests may still meet a short one.
_RULE_SETS = {
    f"rules{length}": BayesianRules(structure="tree", search="greedy", strength=1, max_conditions=length)
    for length in (3, 2, 1)
}


def learn_evidence(cohort: Cohort) -> Arrays:
    learnt = dict(nest("blanket", _BLANKET.learn(cohort)))
    for name, method in _RULE_SETS.items():
        learnt |= nest(name, method.learn(cohort))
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
                if "withheld" not in rule and all(test["variable"] in known for test in rule["conditions"]):
                    return [rule]
        return []
