"""Products of two variables' terms, for the few interactions that the cohort clearly shows."""

from dataclasses import dataclass

import numpy as np

from models.additive.terms import Kind, Terms
from models.arrays import Arrays, Floats, Ints

# A squared score must pass 2 ln(products tried) by this, which chance does in at most one cohort in thirty.
_MARGIN = 4.0


@dataclass(frozen=True, eq=False)
class Pairs:
    """Each product is standardised. It is straight in each of its terms, so an unknown one is summed out."""

    terms: Terms
    # (2, pairs): the two terms of each.
    sides: Ints
    means: Floats
    deviations: Floats

    @classmethod
    def of(cls, terms: Terms, design: Floats, errors: Floats, noise: Floats, most: int) -> "Pairs":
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
        products = design[:, sides[0]] * design[:, sides[1]]
        return cls(terms, sides, products.mean(axis=0), products.std(axis=0) + 1e-9)

    def arrays(self) -> Arrays:
        return {"sides": self.sides, "means": self.means, "deviations": self.deviations}

    def __len__(self) -> int:
        return len(self.means)

    def design(self, filled: Floats, positions: Floats) -> Floats:
        """The regression's columns: the terms, the pairs, and ones."""
        return np.column_stack([filled, self._at(filled, positions), np.ones(len(filled))])

    def _at(self, filled: Floats, positions: Floats) -> Floats:
        """(rows, terms) to (rows, pairs). A pair with neither side known is zero."""
        products = (filled[:, self.sides[0]] * filled[:, self.sides[1]] - self.means) / self.deviations
        return np.where(np.isnan(positions[:, self.terms.features[self.sides]]).all(axis=1), 0, products)

    def add_to(
        self, parts: Floats, variances: Floats, filled: Floats, positions: Floats, coefficients: Floats
    ) -> None:
        """Add to what `Factors.sum_out` gave. A pair's part is shared equally by its known features."""
        features = self.terms.features[self.sides]
        known = ~np.isnan(positions[:, features])
        shares = known * (self._at(filled, positions) / known.sum(axis=1).clip(1))[:, None]
        np.add.at(parts.swapaxes(0, 1), features, np.einsum("rsp,cp->sprc", shares, coefficients))
        variances += (~known.all(axis=1) * (coefficients**2).sum(axis=0)).sum(axis=1)


def _squared_scores(columns: Floats, errors: Floats, noise: Floats) -> Floats:
    """Rao's score test of each product of two columns."""
    slopes = columns.T @ (columns * errors[:, None])
    squares = columns**2
    # The larger variance, expected or seen, so that one surprising patient in a rare cell proves nothing.
    variances = np.maximum(*(squares.T @ (squares * each[:, None]) for each in (noise, errors**2)))
    scores: Floats = slopes**2 / (variances + 1e-9)
    return scores
