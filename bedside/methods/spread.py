"""The variance of true log odds among patients to whom a method gives one rate. It widens their intervals."""

from typing import NamedTuple

import numpy as np

from bedside.data import Floats
from bedside.methods.additive.terms import Kind, Terms
from bedside.methods.method import Predictor
from bedside.methods.prepare.grid import Grid
from bedside.methods.prepare.repeats import independent_rows
from bedside.methods.prepare.screen import screen_variables
from bedside.methods.probability import softmax
from bedside.parallel import one_thread

_MAX_VARIABLES = 40
_MAX_INTERACTING_TERMS = 10
_KNOTS = 12
# The prior variances tried for a term's coefficient.
_PRIOR_VARIANCES: Floats = np.geomspace(1e-4, 1, 17)
# The groups were fitted to these same rows, which hides some of their error. To make up for it: a multiple
# of the variance found, a share of that between the groups, and some effects too small for the cohort to
# show. They were set on made-up cohorts with known risks.
_INFLATION = 1.4
_BETWEEN_GROUP_SHARE = 0.15
_UNDETECTED_EFFECTS = 8.0


class WithinGroupVariance(NamedTuple):
    """The variance of the true log odds within a model's groups."""

    # (classes, variables): each known variable adds its part, so with nothing known there is none.
    parts: Floats

    @classmethod
    @one_thread()
    def of(
        cls, predictor: Predictor, design_effect: float, max_rows: int = 3000, is_smooth: bool = False
    ) -> "WithinGroupVariance":
        """The variance, estimated from how much of the model's residuals smooth terms can still explain.

        A model that `is_smooth` has no steps, so none of its variance is put down to them.
        """
        cohort = independent_rows(predictor.cohort, design_effect)
        sample = cohort.take(np.sort(np.random.default_rng(0).permutation(len(cohort))[:max_rows]))
        grid = Grid.of(sample, screen_variables(sample, _MAX_VARIABLES), _KNOTS)
        terms = Terms.of(grid, sample)
        design = terms.at(grid.positions(sample.values))
        parts = np.zeros((len(cohort.class_counts), len(cohort.schema.variables)))
        for outcome, risks in enumerate(predictor.probabilities(sample.values).T):
            is_class = sample.outcomes == outcome
            if outcome == 1 == len(parts) - 1:
                parts[1] = parts[0]
            elif len(terms):
                associations = (is_class @ design) ** 2 / ((design**2).sum(axis=0) + 1e-9) + 1e-9
                shares = np.bincount(terms.features, associations, len(grid.bins)) / associations.sum()
                detected = _residual_variance(
                    np.hstack([design, _interactions(terms, design, associations)]),
                    risks,
                    is_class - risks,
                    0 if is_smooth else _BETWEEN_GROUP_SHARE,
                )
                undetected = _UNDETECTED_EFFECTS / (1 + len(cohort) * (risks * (1 - risks)).mean())
                parts[outcome, grid.bins.columns] = shares * (detected + undetected)
        return cls(parts)

    def variance(self, patient: Floats, event: int) -> float:
        """The variance of the event's log odds for this patient: the sum of the known variables' parts."""
        return float(self.parts[event].sum(where=~np.isnan(patient)))


def _interactions(terms: Terms, design: Floats, associations: Floats) -> Floats:
    """The pairwise products of the linear and level terms that are most associated with the outcome."""
    plain = np.flatnonzero(np.isin(terms.kinds, (Kind.LOGARITHM, Kind.LEVEL)))
    best = plain[np.argsort(-associations[plain], kind="stable")[:_MAX_INTERACTING_TERMS]]
    firsts, seconds = np.nonzero(terms.features[best, None] < terms.features[best])
    products: Floats = design[:, best[firsts]] * design[:, best[seconds]]
    return products


def _residual_variance(design: Floats, risks: Floats, residuals: Floats, between_share: float) -> float:
    """The posterior mean square of the change in log odds that these terms would make.

    It takes one Newton step of a ridge logistic regression, with the model's log odds as the offset. The
    ridge's prior variance is averaged over, weighted by its marginal likelihood.
    """
    weights = risks * (1 - risks)
    log_odds = np.log(risks / (1 - risks))
    # With the log odds as a column, a curve can take the place of the model's own steps.
    columns = np.column_stack([design, 3 * log_odds])
    columns -= weights @ columns / weights.sum()
    information, eigenvectors = np.linalg.eigh((columns.T * weights) @ columns)
    information = information.clip(0)
    scores = residuals @ columns @ eigenvectors
    posterior_variances = 1 / (information + 1 / _PRIOR_VARIANCES[:, None])
    twice_log_marginals = (
        np.log(posterior_variances / _PRIOR_VARIANCES[:, None]) + posterior_variances * scores**2
    ).sum(axis=1)
    explained = (
        softmax(twice_log_marginals / 2)
        @ ((posterior_variances * scores) ** 2 + posterior_variances)
        @ information
    )
    return float(
        (_INFLATION * explained + between_share * weights @ (columns[:, -1] / 3) ** 2) / weights.sum()
    )
