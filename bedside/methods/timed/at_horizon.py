"""A method that needs a class, for a timed outcome: it learns each row's class at the main horizon."""

from math import log, log1p

import numpy as np

from bedside.data import Arrays, Cohort, Flags, Floats, Ints, Rule, nest, unnest
from bedside.methods.contributions import Contributions
from bedside.methods.method import Coefficient, Explanation, Method, Predictor
from bedside.methods.probability import INTERVAL_Z
from bedside.methods.timed.additive import AdditiveHazards, learn_additive
from bedside.methods.timed.baseline import BaselineHazard, step_ends, timed_outcome_of
from bedside.methods.timed.completion import impute_classes
from bedside.methods.timed.hazards import cumulative_hazards
from bedside.methods.timed.recount import Recount

# The rows whose risks settle how early the events of a patient at high risk come.
_TIMING_ROWS = 1500


class AtHorizon(Method):
    name: str = "at-horizon"
    method: Method

    def learn(self, cohort: Cohort) -> Arrays:
        # Who was lost may depend on any variable, so all are used to complete the rows.
        whole = cohort
        cohort = self.method.view(cohort)
        if cohort is not whole:
            whole = whole.select([*(whole.schema.columns | cohort.schema.columns)])
        baseline = BaselineHazard(whole, step_ends(whole))
        classes = impute_classes(AdditiveHazards(baseline, learn_additive(baseline)), baseline.horizons[0])
        classified = cohort.classified(classes)
        learnt = self.method.learn(classified)
        sample, exposure = baseline.sample(_TIMING_ROWS)
        log_hazard_ratios = _constant_log_hazard_ratios(
            self.method.restore(classified, learnt).probabilities(self.method.view(sample).values), cohort
        )
        offsets = exposure.offsets(
            log_hazard_ratios + np.zeros_like(baseline.hazards), np.ones(log_hazard_ratios.shape[:2])
        )
        own: Arrays = {"ends": baseline.ends, "classes": classes.astype(np.int16), "offsets": offsets}
        return {**own, **nest("method", learnt)}

    def restore(self, cohort: Cohort, learnt: Arrays) -> "HorizonPredictor":
        classified = cohort.classified(learnt["classes"].astype(np.int64))
        inner = self.method.restore(classified, unnest("method", learnt))
        return HorizonPredictor(inner, BaselineHazard(cohort, learnt["ends"]), learnt["offsets"])


def _constant_log_hazard_ratios(probabilities: Floats, cohort: Cohort) -> Floats:
    return np.log(cumulative_hazards(probabilities) / cumulative_hazards(cohort.base_rates))[..., None]


class HorizonPredictor(Predictor):
    """Its curve passes through the method's own risk. Before and after, it follows the cohort's timing."""

    def __init__(self, inner: Predictor, baseline: BaselineHazard, offsets: Floats) -> None:
        super().__init__(baseline.cohort)
        self._inner = inner
        self._baseline = baseline
        self._offsets = offsets
        self._recount = Recount(self.cohort)
        self.finds_similar = inner.finds_similar
        outcome, follow_up = timed_outcome_of(self.cohort)
        self.notes = (
            *inner.notes,
            "This method learns the risk at the main horizon. Other times follow the cohort's own timing.",
        )
        self._uninformed = inner.probabilities(np.full((1, self.cohort.values.shape[1]), np.nan))
        # A completed row looks like a known one to the method, which is therefore too sure.
        weights = follow_up.weights(outcome.horizon)
        self._inflation = len(weights) * (weights**2).sum() / max(1, weights.sum()) ** 2

    @property
    def used_columns(self) -> Ints:
        return self._inner.used_columns

    def probabilities(self, patients: Floats) -> Floats:
        return self._base_rates_if_uninformed(self._inner.probabilities(patients))

    def at_horizons(self, patients: Floats) -> Floats:
        return self._curves(self.probabilities(patients))[:, self._baseline.horizons]

    def past_probabilities(self, rows: Ints) -> Floats:
        return self._inner.past_probabilities(rows)

    def varied(self, patient: Floats, columns: Ints, values: Floats) -> Floats:
        return self._base_rates_if_uninformed(self._inner.varied(patient, columns, values))

    def explain(self, patient: Floats, event: int | None = None) -> Explanation:
        inner = self._inner.explain(patient, event)
        baseline = self._baseline
        probabilities = self._base_rates_if_uninformed(inner.probabilities[None])
        low, high = (log(-log1p(-end)) for end in inner.interval)
        variance = self._inflation * ((high - low) / (2 * INTERVAL_Z)) ** 2
        # Away from the main horizon the timing adds its own variance.
        variances = variance + np.abs(baseline.variances - baseline.variances[0])
        risk_curve = baseline.risk_curve(
            self._curves(probabilities)[0], self.event_or_default(event), variances
        )
        low, high = risk_curve.intervals[0].tolist()
        parts = inner.contributions
        if parts:
            sizes = np.ptp(parts.log_odds_ratios, axis=1)
            parts = Contributions.balanced(
                parts.columns, parts.log_odds_ratios, sizes, probabilities[0], self.base_rates
            )
        return Explanation(
            probabilities[0], (low, high), inner.used, self._recount(inner.evidence), risk_curve, parts
        )

    def turning_points(self, column: int) -> Floats | None:
        return self._inner.turning_points(column)

    def coefficients(self) -> list[Coefficient] | None:
        return self._inner.coefficients()

    def rule_set(self) -> list[Rule] | None:
        rules = self._inner.rule_set()
        return rules and [self._recount.rule(rule, keeps_estimate=True) for rule in rules]

    def _base_rates_if_uninformed(self, probabilities: Floats) -> Floats:
        """Where the method says nothing, the cohort's own rates, which the completed rows only come near."""
        return np.where(self._is_near(probabilities, self._uninformed), self.base_rates, probabilities)

    def _curves(self, probabilities: Floats) -> Floats:
        """(patients, steps, classes)."""
        main = self._baseline.horizons[0]
        says_nothing = self._is_near(probabilities, self.base_rates)
        log_hazard_ratios = (
            _constant_log_hazard_ratios(probabilities, self.cohort) + ~says_nothing[..., None] * self._offsets
        )
        curves = self._baseline.curves(log_hazard_ratios)
        wanted = probabilities[:, None]
        reached = curves[:, main, None].copy()
        curves[:, :main, :-1] *= (wanted / reached)[..., :-1]
        curves[:, :main, -1] = 1 - curves[:, :main, :-1].sum(axis=2)
        curves[:, main:] = wanted + (curves[:, main:] - reached) * (wanted / reached)[..., -1:]
        return curves.clip(1e-15, 1 - 1e-15)

    @staticmethod
    def _is_near(probabilities: Floats, rates: Floats) -> Flags:
        is_near: Flags = np.abs(probabilities - rates).max(axis=1, keepdims=True) < 1e-12
        return is_near
