"""Products of two variables' terms, for the few interactions that the cohort clearly shows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bedside.data import Arrays, Flags, Floats, Ints
from bedside.kernels.additive import add_pairs, pair_products
from bedside.methods.additive.terms import Kind, Terms

# A score statistic must exceed 2 ln(products tried), a Bonferroni-type threshold, by this much. Chance does
# that in at most one cohort in thirty.
_THRESHOLD_MARGIN = 4.0


class Residuals(NamedTuple):
    """Of a fit with no pairs. Each is (classes or causes, rows), with the rows' weights."""

    # Observed less expected events, and the variance of that under the model.
    values: Floats
    variances: Floats
    # The weight of an ordinary row, which is under 1 if rows repeat.
    row_weight: float


@dataclass(frozen=True, eq=False)
class Pairs:
    """Interaction terms: products of two terms, standardised where both are known and zero elsewhere."""

    terms: Terms
    # (2, pairs): the two terms of each.
    sides: Ints
    means: Floats
    deviations: Floats

    @classmethod
    def of(
        cls, terms: Terms, design: Floats, positions: Floats, residuals: Residuals, max_pairs: int
    ) -> "Pairs":
        """The products that pass Rao's score test, at most `max_pairs` of them, the strongest first."""
        # The line of a skewed number would let a few outliers make a pair, and a product could reverse a
        # stated direction.
        tried = np.flatnonzero((terms.kinds != Kind.LINE) & (terms.signs == 0))
        features = terms.features[tried]
        firsts, seconds = np.nonzero(features[:, None] < features)
        columns = design[:, tried]
        scores = np.max(
            [
                _score_statistics(columns, values, variances, residuals.row_weight)[firsts, seconds]
                for values, variances in zip(residuals.values, residuals.variances, strict=True)
            ],
            axis=0,
        )
        best = np.argsort(-scores, kind="stable")[:max_pairs]
        best = best[scores[best] > 2 * np.log(1 + len(scores) * len(residuals.values)) + _THRESHOLD_MARGIN]
        sides = tried[np.array([firsts[best], seconds[best]])]
        products = design[:, sides].prod(axis=1)
        known = _both_known(positions, terms.features[sides])
        rows = known.sum(axis=0).clip(1)
        means = products.sum(axis=0, where=known) / rows
        return cls(
            terms, sides, means, np.sqrt(((products - means) ** 2).sum(axis=0, where=known, initial=1) / rows)
        )

    def arrays(self) -> Arrays:
        return {"sides": self.sides, "means": self.means, "deviations": self.deviations}

    def __len__(self) -> int:
        return len(self.means)

    def design(self, filled: Floats, positions: Floats) -> Floats:
        """The regression's columns: the terms, then the pairs."""
        products = self._at(filled, positions)
        products[np.isnan(products)] = 0
        return np.concatenate([filled, products], axis=1)

    def add_to(
        self,
        contributions: Floats,
        variances: Floats,
        design: Floats,
        positions: Floats,
        coefficients: Floats,
    ) -> None:
        """Add to what `Factors.marginalise` gave. A pair's two features share its contribution."""
        features = self.terms.features[self.sides]
        add_pairs(
            contributions,
            variances,
            self._at(design, positions),
            features,
            np.ascontiguousarray(coefficients),
        )

    def _at(self, design: Floats, positions: Floats) -> Floats:
        return pair_products(design, positions, self.sides, self.terms.features, self.means, self.deviations)


def _both_known(positions: Floats, features: Ints) -> Flags:
    known: Flags = ~np.isnan(positions[:, features].sum(axis=1))
    return known


def _score_statistics(
    columns: Floats, residuals: Floats, expected_variances: Floats, row_weight: float
) -> Floats:
    """(columns, columns): Rao's score statistic, U² / Var(U), for adding each product to the model."""
    gradients = columns.T @ (columns * residuals[:, None])
    squares = columns**2
    # The larger variance, expected or seen, so that one surprising patient in a rare cell proves nothing.
    variances = np.maximum(
        *(squares.T @ (squares * each[:, None]) for each in (expected_variances, residuals**2 / row_weight))
    )
    scores: Floats = gradients**2 / (variances + 1e-9)
    return scores
