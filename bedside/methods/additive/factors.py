"""How the terms vary together, so that unknown ones can be summed out."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from bedside.data import Arrays, Floats, Ints
from bedside.kernels.additive import fill, sum_out
from bedside.methods.additive.terms import Terms

MAX_FACTORS = 32
# Noise added to each term, as a share of its variance: a floor, and a part that fades as rows grow.
_NOISE_FLOOR = 0.05
_NOISE_WHEN_FEW = 4.0


@dataclass(frozen=True, eq=False)
class Factors:
    """Terms as Gaussian: a few hidden factors, plus noise. The cost of a patient is linear in the terms."""

    terms: Terms
    # (terms, factors)
    loadings: Floats
    # Each term's variance that the factors leave, and the same with the noise that shrinks the correlations.
    residuals: Floats
    noise: Floats

    @classmethod
    def of(cls, terms: Terms, design: Floats, positions: Floats) -> "Factors":
        """`design` holds zero for what is unknown."""
        scales = np.sqrt((~np.isnan(positions)).sum(axis=0))[terms.features]
        covariance = design.T @ design / np.outer(scales, scales)
        spreads, directions = np.linalg.eigh(covariance)
        loadings = np.ascontiguousarray((directions * np.sqrt(spreads.clip(0)))[:, -MAX_FACTORS:])
        variances = covariance.diagonal()
        residuals = (variances - (loadings**2).sum(axis=1)).clip(0)
        share = _NOISE_FLOOR + _NOISE_WHEN_FEW * np.sqrt(len(terms)) / len(design)
        return cls(terms, loadings, residuals, residuals + share * variances.clip(0.3))

    def arrays(self) -> Arrays:
        return {"loadings": self.loadings, "residuals": self.residuals, "noise": self.noise}

    @property
    def variances(self) -> Floats:
        variances: Floats = self.residuals + (self.loadings**2).sum(axis=1)
        return variances

    def fill(self, design: Floats, positions: Floats) -> None:
        fill(design, positions, *self._model)

    def sum_out(self, design: Floats, positions: Floats, coefficients: Floats) -> tuple[Floats, Floats]:
        return sum_out(design, positions, *self._model, self.residuals, coefficients)

    @cached_property
    def _model(self) -> tuple[Ints, Floats, Floats, Floats]:
        scaled = self.loadings / np.sqrt(self.noise)[:, None]
        # What knowing each feature adds to the precision of the factors.
        grams = np.empty((len(self.terms.starts) - 1, scaled.shape[1], scaled.shape[1]))
        for feature, (start, end) in enumerate(pairwise(self.terms.starts)):
            grams[feature] = np.einsum("ti,tj->ij", scaled[start:end], scaled[start:end])
        return self.terms.features, self.loadings, self.noise, grams
