"""Products of two variables' terms, for the few interactions that the cohort clearly shows."""

from dataclasses import dataclass

import numpy as np

from bedside.data import Arrays, Flags, Floats, Ints
from bedside.kernels.additive import add_pairs, pair_products
from bedside.methods.additive.terms import Kind, Terms

# A squared score must pass 2 ln(products tried) by this, which chance does in at most one cohort in thirty.
_MARGIN = 4.0


@dataclass(frozen=True, eq=False)
class Pairs:
    """A product is standardised where both its sides are known, and zero elsewhere: a blank says nothing."""

    terms: Terms
    # (2, pairs): the two terms of each.
    sides: Ints
    means: Floats
    deviations: Floats

    @classmethod
    def of(
        cls, terms: Terms, design: Floats, positions: Floats, errors: Floats, noise: Floats, most: int
    ) -> "Pairs":
        """`errors` and their expected squares, `noise`, are (classes, rows), from a fit with no pairs."""
        # The line of a skewed number would let a few outliers make a pair.
        tried = np.flatnonzero(terms.kinds != Kind.LINE)
        features = terms.features[tried]
        firsts, seconds = np.nonzero(features[:, None] < features)
        columns = design[:, tried]
        scores = np.max(
            [_squared_scores(columns, *own)[firsts, seconds] for own in zip(errors, noise, strict=True)],
            axis=0,
        )
        best = np.argsort(-scores, kind="stable")[:most]
        best = best[scores[best] > 2 * np.log(1 + len(scores) * len(errors)) + _MARGIN]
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
        """The regression's columns: the terms, the pairs, and ones."""
        products = self._at(filled, positions)
        products[np.isnan(products)] = 0
        return np.concatenate([filled, products, np.ones((len(filled), 1))], axis=1)

    def add_to(
        self, parts: Floats, variances: Floats, design: Floats, positions: Floats, coefficients: Floats
    ) -> None:
        """Add to what `Factors.sum_out` gave. A pair's part is shared equally by its two features."""
        features = self.terms.features[self.sides]
        add_pairs(parts, variances, self._at(design, positions), features, np.ascontiguousarray(coefficients))

    def _at(self, design: Floats, positions: Floats) -> Floats:
        return pair_products(design, positions, self.sides, self.terms.features, self.means, self.deviations)


def _both_known(positions: Floats, features: Ints) -> Flags:
    known: Flags = ~np.isnan(positions[:, features].sum(axis=1))
    return known


def _squared_scores(columns: Floats, errors: Floats, noise: Floats) -> Floats:
    """Rao's score test of each product of two columns."""
    slopes = columns.T @ (columns * errors[:, None])
    squares = columns**2
    # The larger variance, expected or seen, so that one surprising patient in a rare cell proves nothing.
    variances = np.maximum(*(squares.T @ (squares * each[:, None]) for each in (noise, errors**2)))
    scores: Floats = slopes**2 / (variances + 1e-9)
    return scores
