"""From a model of each cause's hazard to a patient's risks, intervals and contributions."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bedside.data import Evidence, Floats, Ints
from bedside.methods.contributions import Contributions, logarithmic_mean
from bedside.methods.method import Coefficient, Explanation, Predictor
from bedside.methods.timed.baseline import BaselineHazard

BATCH = 2048


class HazardEstimate(NamedTuple):
    # (causes, steps)
    log_hazard_ratios: Floats
    # At each horizon, of the event's log hazard.
    variances: Floats
    # The known columns that are used, each one's part in each cause's lift up to the main horizon, and how
    # much each varies that lift between patients.
    columns: Ints
    parts: Floats
    importances: Floats
    # For each cause, the share of the lift's variance that the known variables account for.
    explained: Floats
    evidence: Evidence


class HazardModel(ABC):
    """How far a patient's log hazards lie above the cohort's. See `BaselineHazard`."""

    baseline: BaselineHazard
    columns: Ints
    notes: Sequence[str] = ()

    @abstractmethod
    def log_hazard_ratios(self, patients: Floats) -> Floats:
        """(patients, causes, steps), and zero for a patient of whom nothing is known."""

    @abstractmethod
    def estimate(self, patient: Floats) -> HazardEstimate:
        """The same lifts for one patient, with what an explanation needs."""

    def approximate_log_hazard_ratios(self, patients: Floats) -> Floats:
        """Cheap enough for every row of the cohort, and with no echo of a row's own outcome."""
        return self.log_hazard_ratios(patients)

    def turning_points(self, column: int) -> Floats | None:
        return None

    def coefficients(self) -> list[Coefficient] | None:
        return None


def attenuated(baseline: BaselineHazard, scores: Floats, variances: Floats) -> Floats:
    """Lifts from a regression's (patients, causes, steps), given the variance that unknown terms leave.

    Those whom the unknown terms put at high risk go first, so in time the known ones matter less.
    """
    so_far = baseline.hazards.cumsum(axis=1) - baseline.hazards / 2
    log_hazard_ratios: Floats = scores / (1 + variances[..., None] * so_far)
    return log_hazard_ratios


class HazardPredictor(Predictor):
    finds_similar = True

    def __init__(self, hazards: HazardModel) -> None:
        super().__init__(hazards.baseline.cohort)
        self._hazards = hazards
        self._baseline = hazards.baseline
        self.notes = hazards.notes
        self._steps = int(self._baseline.horizons[0]) + 1

    @property
    def used_columns(self) -> Ints:
        return self._hazards.columns

    def probabilities(self, patients: Floats) -> Floats:
        return self.at_horizons(patients)[:, 0]

    def at_horizons(self, patients: Floats) -> Floats:
        horizons = self._baseline.horizons
        probabilities = np.empty((len(patients), len(horizons), len(self.base_rates)))
        for start in range(0, len(patients), BATCH):
            log_hazard_ratios = self._hazards.log_hazard_ratios(patients[start : start + BATCH])[
                ..., : horizons.max() + 1
            ]
            probabilities[start : start + BATCH] = self._baseline.curves(log_hazard_ratios)[:, horizons]
        return probabilities

    def past_probabilities(self, rows: Ints) -> Floats:
        log_hazard_ratios = self._hazards.approximate_log_hazard_ratios(
            np.ascontiguousarray(self.cohort.values[rows])
        )
        return self._baseline.curves(log_hazard_ratios[..., : self._steps])[:, -1]

    def explain(self, patient: Floats, event: int | None = None) -> Explanation:
        estimate = self._hazards.estimate(patient)
        curve = self._baseline.curves(estimate.log_hazard_ratios[None])[0]
        variances = estimate.variances + self._baseline.variances
        risk_curve = self._baseline.risk_curve(curve, self.event_or_default(event), variances)
        probabilities = risk_curve.probabilities[0]
        low, high = risk_curve.intervals[0].tolist()
        parts = self._parts(estimate, probabilities)
        return Explanation(
            probabilities, (low, high), parts.columns.tolist(), estimate.evidence, risk_curve, parts
        )

    def turning_points(self, column: int) -> Floats | None:
        return self._hazards.turning_points(column)

    def coefficients(self) -> list[Coefficient] | None:
        return self._hazards.coefficients()

    def _parts(self, estimate: HazardEstimate, probabilities: Floats) -> Contributions:
        """A higher hazard raises its own cause's risk, and leaves fewer patients for any event to befall."""
        hazards = logarithmic_mean(cumulative_hazards(probabilities), cumulative_hazards(self.base_rates))
        free = -(estimate.parts * hazards).sum(axis=1, keepdims=True)
        overall = max(float(hazards.sum()), 1e-4)
        log_odds_ratios = np.hstack([estimate.parts + free * (1 / overall - 1 / np.expm1(overall)), free])
        return Contributions.balanced(
            estimate.columns, log_odds_ratios, estimate.importances, probabilities, self.base_rates
        )


def cumulative_hazards(probabilities: Floats) -> Floats:
    """(..., classes) to (..., causes): steady hazards that would, summed over time, give these."""
    risks = probabilities[..., :-1]
    hazards: Floats = -np.log(probabilities[..., -1:]) * risks / risks.sum(axis=-1, keepdims=True)
    return hazards
