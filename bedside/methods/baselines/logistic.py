"""Ridge logistic regression."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from bedside.data import Arrays, Cohort, Floats, Ints, nest, unnest
from bedside.methods.baselines.design import Design
from bedside.methods.contributions import Contributions, contrast
from bedside.methods.method import Coefficient, Explanation, Method, Predictor
from bedside.methods.prepare.repeats import design_effect
from bedside.methods.prepare.sampling import (
    correct_for_subsampling,
    cross_validated_setting,
    subsample,
)
from bedside.methods.prepare.screen import screen_variables, screening_notes
from bedside.methods.probability import attenuation, normal_interval, softmax
from bedside.parallel import one_thread

MAX_VARIABLES = 500
MAX_ROWS = 50_000
# Rows times variables.
MAX_CELLS = 10_000_000
# The inverse of scikit-learn's C.
PENALTIES: Floats = np.geomspace(0.03, 10_000, 12)
_BATCH = 4096


class Logistic(Method):
    """Logistic regression, with a ridge penalty chosen by cross-validation."""

    name: Literal["logistic"] = "logistic"

    @one_thread()
    def learn(self, cohort: Cohort) -> Arrays:
        width = min(MAX_VARIABLES, len(cohort.schema.variables))
        sample = subsample(cohort, min(MAX_ROWS, MAX_CELLS // max(1, width)))
        penalty = cross_validated_setting(sample, PENALTIES, _try_penalties)
        design = Design.of(sample, screen_variables(sample, MAX_VARIABLES))
        terms, _ = design.at(sample.values)
        [weights] = _regress(terms, sample, np.array([penalty]))
        return {
            **nest("design", design.arrays()),
            "weights": weights,
            "covariance": _covariance(terms, weights, sample, penalty) * design_effect(sample),
            "sample_rates": sample.base_rates,
        }

    def restore(self, cohort: Cohort, learnt: Arrays) -> "LogisticPredictor":
        return LogisticPredictor(cohort, learnt)


def _regress(terms: Floats, cohort: Cohort, penalties: Floats) -> Iterator[Floats]:
    """For each penalty, (terms + 1, classes) weights; the last row is the intercepts."""
    from sklearn.linear_model import LogisticRegression

    present = np.flatnonzero(cohort.class_counts)
    model = LogisticRegression(max_iter=5000, warm_start=True)
    for penalty in penalties:
        weights = np.zeros((terms.shape[1] + 1, len(cohort.class_counts)))
        weights[-1] = np.log(cohort.base_rates)
        if len(present) > 1 and terms.size:
            model.set_params(C=1 / penalty).fit(terms, cohort.outcomes)
            fitted = np.vstack([model.coef_.T, model.intercept_])
            if len(present) == 2:
                fitted = fitted * [-0.5, 0.5]
            # An absent class keeps its base rate, on the scale of the others.
            fitted[-1] += weights[-1, present].mean() - fitted[-1].mean()
            weights[:, present] = fitted
        yield weights


def _try_penalties(training: Cohort, patients: Floats, penalties: Floats) -> Floats:
    """(penalties, patients, classes): the held-out probabilities under each penalty."""
    design = Design.of(training, screen_variables(training, MAX_VARIABLES))
    # From the strongest penalty down, each fit starts near its answer.
    fits = list(_regress(design.at(training.values)[0], training, penalties[::-1]))
    terms, _ = design.at(patients)
    return np.array([softmax(terms @ weights[:-1] + weights[-1]) for weights in reversed(fits)])


def _covariance(terms: Floats, weights: Floats, cohort: Cohort, penalty: float) -> Floats:
    """The inverse of the penalised information, for the event against all the other classes."""
    terms = np.column_stack([terms, np.ones(len(terms))])
    risks = softmax(terms @ weights)[:, cohort.schema.outcome.event_index]
    prior = np.append(np.full(terms.shape[1] - 1, penalty), 1e-2)
    return np.linalg.inv((terms.T * (risks * (1 - risks))) @ terms + np.diag(prior)).astype(np.float64)


class LogisticPredictor(Predictor):
    finds_similar = True

    def __init__(self, cohort: Cohort, learnt: Arrays) -> None:
        super().__init__(cohort)
        self.notes = screening_notes(cohort, MAX_VARIABLES)
        self._design = Design(**unnest("design", learnt))
        self._coefficients = learnt["weights"][:-1]
        self._intercepts = learnt["weights"][-1]
        self._covariance = learnt["covariance"]
        self._sample_rates = learnt["sample_rates"]
        self._importances = self._design.variances * (self._coefficients**2).sum(axis=1)

    @property
    def used_columns(self) -> Ints:
        return np.unique(self._design.columns)

    def probabilities(self, patients: Floats) -> Floats:
        probabilities = np.empty((len(patients), len(self._intercepts)))
        for start in range(0, len(patients), _BATCH):
            probabilities[start : start + _BATCH] = self._estimate(patients[start : start + _BATCH])[0]
        return probabilities

    def explain(self, patient: Floats, event: int | None = None) -> Explanation:
        (probabilities,), (terms,), (factor,) = self._estimate(patient[None])
        event = self.event_or_default(event)
        point = np.append(terms, 1)
        standard_error = factor * np.sqrt(np.einsum("i,ij,j", point, self._covariance, point))
        design = self._design
        is_known = ~self._design.is_unknown(patient[None])[0]
        columns, places = np.unique(design.columns[is_known], return_inverse=True)
        log_odds_ratios = np.zeros((len(columns), len(probabilities)))
        np.add.at(
            log_odds_ratios,
            places,
            factor * terms[is_known, None] * design.implied_coefficients(is_known, self._coefficients),
        )
        importances = np.bincount(places, self._importances[is_known], len(columns)).astype(np.float64)
        contributions = Contributions.balanced(
            columns, log_odds_ratios, importances, probabilities, self.base_rates
        )
        interval = normal_interval(float(probabilities[event]), float(standard_error))
        return Explanation(probabilities, interval, columns.tolist(), {}, contributions=contributions)

    def coefficients(self) -> list[Coefficient]:
        """The log odds ratios. With several classes, of the event against the others in the cohort's mix."""
        schema = self.cohort.schema
        weights = contrast(self.base_rates, self.base_rates, schema.outcome.event_index)
        return self._design.coefficients(schema, (self._coefficients * weights).sum(axis=1), self._covariance)

    def turning_points(self, column: int) -> Floats:
        return np.empty(0)

    def _estimate(self, patients: Floats) -> tuple[Floats, Floats, Floats]:
        """The probabilities, the terms, and the `attenuation` of the log odds by the unknown terms."""
        terms, variances = self._design.at(patients, self._coefficients)
        factors = attenuation(2 * variances / (len(self._intercepts) - 1))
        scores = np.einsum("rt,tk->rk", terms, self._coefficients) + self._intercepts
        probabilities = correct_for_subsampling(
            softmax(scores * factors[:, None]), self._sample_rates, self.cohort
        )
        probabilities[self._design.is_unknown(patients).all(axis=1)] = self.cohort.base_rates
        return probabilities, terms, factors
