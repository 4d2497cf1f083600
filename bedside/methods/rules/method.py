"""One set of IF-THEN rules for the whole cohort (Lustgarten 2009)."""

from typing import Literal

import numpy as np
from pydantic import Field

from bedside.data import Arrays, Cohort, Floats, Ints, nest, unnest
from bedside.kernels.graph import Problem
from bedside.kernels.scores import marginal_table
from bedside.methods.group_rates import ShrunkMethod
from bedside.methods.prepare.bins import Bins
from bedside.methods.prepare.index import RowIndex
from bedside.methods.prepare.repeats import (
    design_effect,
    design_effect_arrays,
    independent_rows,
    stored_design_effect,
)
from bedside.methods.prepare.sampling import subsample_rows, take_rows
from bedside.methods.rules.predictor import RulePredictor
from bedside.methods.rules.routes import drop_untested
from bedside.methods.rules.rule_set import RuleSet
from bedside.methods.rules.search import Search, Structure, find_graph

# The search keeps a bitset of rows for each cell, so rows are capped. These can fill any allowed rule set.
SEARCH_ROWS = 50_000


class BayesianRules(ShrunkMethod):
    """Find one set of IF-THEN rules, of which each patient meets one."""

    name: Literal["rules"] = "rules"
    structure: Structure = "tree"
    """`global` crosses all the chosen variables, `tree` splits one group at a time, `graph` also merges."""
    search: Search = "greedy"
    """`greedy` climbs once, `parallel` from several first splits, `beam` with several models at a time."""
    width: int = Field(default=10, ge=1, le=32)
    """How many models `parallel` and `beam` follow."""
    max_conditions: int = Field(default=8, ge=1, le=20)
    """The most variables in one rule."""
    max_rules: int = Field(default=1000, ge=2, le=4000)
    """No split is made that would take the graph past this many routes."""

    def learn(self, cohort: Cohort) -> Arrays:
        effect = design_effect(cohort)
        sample = independent_rows(cohort, effect)
        bins, nodes = self._graph(sample)
        return {
            **nest("bins", bins.arrays()),
            "nodes": nodes,
            "strength": self.choose_strength(sample),
            **design_effect_arrays(effect),
        }

    def restore(self, cohort: Cohort, learnt: Arrays) -> RulePredictor:
        bins = Bins.restore(cohort.schema, unnest("bins", learnt))
        effect = stored_design_effect(learnt)
        rules = RuleSet(
            cohort, bins, learnt["nodes"], allows_for_blanks=self.estimate != "paper", design_effect=effect
        )
        notes = self.notes(cohort)
        if len(cohort) / effect > SEARCH_ROWS:
            notes += (f"The rules were found in a sample of {SEARCH_ROWS:,} rows, and counted in all.",)
        strength = learnt["strength"].item()
        return RulePredictor(rules, rules.shrunk(strength) if strength else rules.smoothed(1.0), notes)

    def try_strengths(self, training: Cohort, patients: Floats, strengths: Floats) -> Floats:
        rules = RuleSet(training, *self._graph(training))
        return np.array([rules.apply(patients, rules.shrunk(strength))[0] for strength in strengths])

    def _graph(self, cohort: Cohort) -> tuple[Bins, Ints]:
        """The best graph, over only the features that it tests."""
        cohort = take_rows(cohort, subsample_rows(cohort, SEARCH_ROWS))
        bins = self.bins(cohort)
        index = RowIndex.of(bins, cohort)
        problem = Problem(
            index.tests,
            index.starts,
            bins.is_number,
            np.arange(len(bins)),
            index.classes,
            marginal_table(1.0, len(index.classes), len(cohort)),
            self.max_conditions,
            self.max_rules,
        )
        nodes, _ = find_graph(problem, self.structure, self.search, self.width)
        return drop_untested(bins, nodes)
