"""Contributions: how the known variables account for the change from the base rate to a patient's risk."""

from typing import NamedTuple

import numpy as np

from bedside.data import Floats, Ints, Schema


class Contributions(NamedTuple):
    """Once balanced, a patient's probabilities are the base rates × exp(the columns' sum), normalised."""

    # The known columns that the number rests on.
    columns: Ints
    # (columns, classes). The difference between two classes is the variable's log odds ratio for them.
    log_odds_ratios: Floats

    @classmethod
    def balanced(
        cls,
        columns: Ints,
        log_odds_ratios: Floats,
        importances: Floats,
        probabilities: Floats,
        base_rates: Floats,
    ) -> "Contributions":
        """Contributions that add up exactly, with the remainder divided in proportion to `importances`.

        There is a remainder because the logit is not linear: the average patient's risk is not the cohort's
        rate. Learning that a strong variable is ordinary therefore moves the risk, and the move is credited
        to it.
        """
        proportions = importances + 1e-12
        remainder = np.log(probabilities / base_rates) - log_odds_ratios.sum(axis=0)
        return cls(columns, log_odds_ratios + (proportions / proportions.sum())[:, None] * remainder)

    def by_variable(
        self, schema: Schema, probabilities: Floats, base_rates: Floats, outcome: int
    ) -> dict[str, float]:
        """Each variable's contribution to one class's log odds against the rest, the largest first.

        They add up to logit(probabilities[outcome]) − logit(base_rates[outcome]).
        """
        sizes = (self.log_odds_ratios * contrast(probabilities, base_rates, outcome)).sum(axis=1)
        order = np.argsort(-np.abs(sizes), kind="stable")
        variables = schema.variables
        names = [variables[column].name for column in self.columns[order].tolist()]
        return dict(zip(names, sizes[order].tolist(), strict=True))


class ModelOutput(NamedTuple):
    """What one model says of one patient, before it is pooled or explained."""

    probabilities: Floats
    # Of one class's log odds.
    standard_error: float
    # Not yet balanced.
    contributions: Contributions


def contrast(probabilities: Floats, base_rates: Floats, outcome: int) -> Floats:
    """The weights on the classes' contributions that give those to one class's log odds against the rest."""
    weights = np.full(len(base_rates), -1.0)
    if len(weights) > 2:
        # Weighing the others by this mean of their shares before and after makes the change exactly linear.
        others = np.arange(len(weights)) != outcome
        means = logarithmic_mean(*(each[others] / each[others].sum() for each in (probabilities, base_rates)))
        weights[others] = -means / means.sum()
    weights[outcome] = 1
    return weights


def logarithmic_mean(first: Floats, second: Floats) -> Floats:
    """(first − second) / (ln first − ln second), which turns a change into a change of the logarithm."""
    logs = np.log(first / second)
    means: Floats = second * np.divide(np.expm1(logs), logs, out=np.ones_like(logs), where=logs != 0)
    return means
