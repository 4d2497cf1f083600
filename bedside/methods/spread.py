"""How far one patient's risk can lie from that of their group, for the methods that give a group one rate."""

from typing import NamedTuple

import numpy as np

from bedside.data import Floats
from bedside.methods.additive.terms import Kind, Terms
from bedside.methods.method import Predictor
from bedside.methods.prepare.grid import Grid
from bedside.methods.prepare.screen import screen_variables
from bedside.methods.probability import softmax
from bedside.parallel import one_thread

_MAX_VARIABLES = 40
_MAX_CROSSED = 10
_KNOTS = 12
# The prior variances tried for a term's coefficient.
_PRIORS: Floats = np.geomspace(1e-4, 1, 17)
# The groups were fitted to these same rows, which hides some of their error. To make up for it: a multiple
# of the variance found, a share of that between the groups, and some effects too small for the cohort to
# show. They were set on made-up cohorts with known risks.
_FOUND = 1.4
_BETWEEN = 0.15
_UNSEEN = 8.0


class WithinGroupVariance(NamedTuple):
    """The variance of the true log odds within a model's groups."""

    # (classes, variables): each known variable adds its part, so with nothing known there is none.
    parts: Floats

    @classmethod
    @one_thread()
    def of(cls, predictor: Predictor, most_rows: int = 3000) -> "WithinGroupVariance":
        """From how much of the model's errors a smooth curve in each variable could still explain."""
        cohort = predictor.cohort
        sample = cohort.take(np.sort(np.random.default_rng(0).permutation(len(cohort))[:most_rows]))
        grid = Grid.of(sample, screen_variables(sample, _MAX_VARIABLES), _KNOTS)
        terms = Terms.of(grid, sample)
        design = terms.at(grid.positions(sample.values))
        parts = np.zeros((len(cohort.class_counts), len(cohort.schema.variables)))
        for outcome, risks in enumerate(predictor.probabilities(sample.values).T):
            had = sample.outcomes == outcome
            if outcome == 1 == len(parts) - 1:
                parts[1] = parts[0]
            elif len(terms):
                links = (had @ design) ** 2 / ((design**2).sum(axis=0) + 1e-9) + 1e-9
                shares = np.bincount(terms.features, links, len(grid.bins)) / links.sum()
                seen = _variance(np.hstack([design, _products(terms, design, links)]), risks, had - risks)
                unseen = _UNSEEN / (1 + len(cohort) * (risks * (1 - risks)).mean())
                parts[outcome, grid.bins.columns] = shares * (seen + unseen)
        return cls(parts)

    def variance(self, patient: Floats, event: int) -> float:
        return float(self.parts[event].sum(where=~np.isnan(patient)))


def _products(terms: Terms, design: Floats, links: Floats) -> Floats:
    """Of each two of the plain terms that are most linked with the outcome."""
    plain = np.flatnonzero(np.isin(terms.kinds, (Kind.LOGARITHM, Kind.LEVEL)))
    best = plain[np.argsort(-links[plain], kind="stable")[:_MAX_CROSSED]]
    firsts, seconds = np.nonzero(terms.features[best, None] < terms.features[best])
    products: Floats = design[:, best[firsts]] * design[:, best[seconds]]
    return products


def _variance(design: Floats, risks: Floats, errors: Floats) -> float:
    """One step of a ridge regression from the model's log odds, with the penalty set by the evidence."""
    weights = risks * (1 - risks)
    log_odds = np.log(risks / (1 - risks))
    # With the log odds as a column, a curve can take the place of the model's own steps.
    columns = np.column_stack([design, 3 * log_odds])
    columns -= weights @ columns / weights.sum()
    information, directions = np.linalg.eigh((columns.T * weights) @ columns)
    information = information.clip(0)
    scores = errors @ columns @ directions
    posteriors = 1 / (information + 1 / _PRIORS[:, None])
    evidence = (np.log(posteriors / _PRIORS[:, None]) + posteriors * scores**2).sum(axis=1)
    found = softmax(evidence / 2) @ ((posteriors * scores) ** 2 + posteriors) @ information
    return float((_FOUND * found + _BETWEEN * weights @ (columns[:, -1] / 3) ** 2) / weights.sum())
