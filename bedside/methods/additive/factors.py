"""A factor model of the terms' covariance, by which unknown terms are imputed or marginalised."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bedside.data import Arrays, Floats, Ints
from bedside.kernels.additive import impute, marginalise
from bedside.methods.additive.terms import Terms

MAX_FACTORS = 32
# Noise added to each term, as a share of its variance: a floor, and a part that fades as rows grow.
_NOISE_FLOOR = 0.05
_NOISE_WHEN_FEW = 4.0


class SlopeBounds(NamedTuple):
    """Limits that keep what a term implies about unknown ones from reversing its stated direction."""

    # The sign of each term's slope in the first output, or 0 if it is free.
    signs: Floats
    # Its slope in any other output is at most this multiple of that one, in size.
    max_ratio: float


UNBOUNDED = SlopeBounds(np.empty(0), 0.0)


@dataclass(frozen=True, eq=False)
class Factors:
    """The terms as Normal, with covariance loadings × loadingsᵀ + a diagonal.

    The loadings are the leading principal components, so a patient's cost is linear in the terms.
    """

    terms: Terms
    # (terms, factors)
    loadings: Floats
    # Each term's variance that the factors leave, and the same with the noise that shrinks the correlations.
    residuals: Floats
    noise: Floats

    @classmethod
    def of(cls, terms: Terms, design: Floats, positions: Floats, design_effect: float = 1.0) -> "Factors":
        """The factors of the design's covariance. `design` holds zero for what is unknown."""
        scales = np.sqrt((~np.isnan(positions)).sum(axis=0))[terms.features]
        covariance = design.T @ design / np.outer(scales, scales)
        eigenvalues, eigenvectors = np.linalg.eigh(covariance)
        loadings = np.ascontiguousarray((eigenvectors * np.sqrt(eigenvalues.clip(0)))[:, -MAX_FACTORS:])
        variances = covariance.diagonal()
        residuals = (variances - (loadings**2).sum(axis=1)).clip(0)
        share = _NOISE_FLOOR + _NOISE_WHEN_FEW * np.sqrt(len(terms)) * design_effect / len(design)
        return cls(terms, loadings, residuals, residuals + share * variances.clip(0.3))

    def arrays(self) -> Arrays:
        return {"loadings": self.loadings, "residuals": self.residuals, "noise": self.noise}

    @property
    def variances(self) -> Floats:
        """Each term's variance in the cohort."""
        variances: Floats = self.residuals + (self.loadings**2).sum(axis=1)
        return variances

    def impute(self, design: Floats, positions: Floats) -> None:
        """Set the design's unknown terms to their conditional means, in place."""
        impute(design, positions, *self._model)

    def marginalise(
        self, design: Floats, positions: Floats, coefficients: Floats, bounds: SlopeBounds = UNBOUNDED
    ) -> tuple[Floats, Floats]:
        """Each feature's contribution to each linear predictor, and the variance that the unknown leave."""
        return marginalise(design, positions, *self._model, self.residuals, coefficients, *bounds)

    @cached_property
    def _model(self) -> tuple[Ints, Floats, Floats, Floats]:
        scaled = self.loadings / np.sqrt(self.noise)[:, None]
        # What knowing each feature adds to the precision of the factors.
        grams = np.empty((len(self.terms.starts) - 1, scaled.shape[1], scaled.shape[1]))
        for feature, (start, end) in enumerate(pairwise(self.terms.starts)):
            grams[feature] = np.einsum("ti,tj->ij", scaled[start:end], scaled[start:end])
        return self.terms.features, self.loadings, self.noise, grams
