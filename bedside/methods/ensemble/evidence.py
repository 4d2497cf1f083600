"""The rule beside a pooled answer. It takes no part in the number, and is shown whether or not it agrees."""

import numpy as np

from bedside.data import Evidence, Floats
from bedside.methods.additive.method import AdditivePredictor
from bedside.methods.guide import Guide, min_members
from bedside.methods.prepare.repeats import design_effect
from bedside.methods.rules.guided import learn_guided_rules, restore_guided_rules
from bedside.methods.rules.predictor import RulePredictor


class GuidedRule:
    """The rules that the pool's additive member guides. They follow from it, so a model stores none."""

    def __init__(self, additive: AdditivePredictor) -> None:
        cohort = additive.cohort
        guide = Guide(np.arange(len(cohort.schema.variables)), additive)
        # The rule is there for its counts, so it is as large as a group of similar patients.
        learnt = learn_guided_rules(cohort, guide, design_effect(cohort), min_rows=min_members(len(cohort)))
        self._rules = RulePredictor(*restore_guided_rules(cohort, learnt), notes=())

    def __call__(self, patient: Floats) -> Evidence:
        """The rule that the patient is known to meet, if any. No blanket has a part in the number."""
        possible = self._rules.possible_rules(patient)
        is_met = len(possible) == 1 and possible[0]["conditions"]
        return {"rules": [*possible] if is_met else [], "blankets": [], "importance": {}}
