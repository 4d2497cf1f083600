"""Sharing out the step from the base rate to a patient's risk among the variables that are known."""

from typing import NamedTuple

import numpy as np

from bedside.data import Floats, Ints, Schema


class Contributions(NamedTuple):
    """The patient's probabilities are the base rates times exp(the sum of the lifts), normalised."""

    # The known columns that the number rests on.
    columns: Ints
    # (columns, classes)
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
        """Share what the lifts leave unexplained among the columns, in step with their strengths.

        The average patient's risk is not the cohort's rate, since the odds are not linear. Learning that a
        strong variable is ordinary therefore moves the risk, and the move is credited to that variable.
        """
        shares = importances + 1e-12
        left = np.log(probabilities / base_rates) - log_odds_ratios.sum(axis=0)
        return cls(columns, log_odds_ratios + (shares / shares.sum())[:, None] * left)

    def by_variable(
        self, schema: Schema, probabilities: Floats, base_rates: Floats, outcome: int
    ) -> dict[str, float]:
        """Each variable's part in one class's log odds against the rest, the largest first.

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
    # The standard deviation of one class's log odds.
    standard_error: float
    # They need not add up yet.
    contributions: Contributions


def contrast(probabilities: Floats, base_rates: Floats, outcome: int) -> Floats:
    """Weights on the classes' lifts that give the change in one class's log odds against the rest."""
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
