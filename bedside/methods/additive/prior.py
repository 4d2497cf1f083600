"""The coefficients' Gaussian prior, whose variances are estimated from the data (empirical Bayes).

The update is MacKay's (1992, Bayesian interpolation): a variance is the sum of its squared coefficients over
their effective number of parameters. Here it is applied at three levels, each shrunk toward the one above.
"""

import numpy as np

from bedside.data import Floats, Ints
from bedside.methods.additive.terms import Kind, Terms

# Before the data: the variance of the linear predictor, and each kind's relative variance.
_INITIAL_VARIANCE = 2.0
_KIND_VARIANCES = np.array([0.3 if kind in (Kind.COSINE, Kind.RAMP) else 1.0 for kind in Kind])
# The shrinkage of each level toward the one above, as a number of effective parameters.
_OVERALL_SHRINKAGE = 0.5
_KIND_SHRINKAGE = 2.0
_FEATURE_SHRINKAGE = 3.0
# The last Newton steps leave the prior alone, so that the coefficients converge.
_FIXED_PRIOR_STEPS = 2


def updates_prior(step: int, steps: int) -> bool:
    """Whether the prior is re-estimated after this Newton step, counted from 0."""
    return 0 < step < steps - _FIXED_PRIOR_STEPS


class Prior:
    """A coefficient's variance is that of its kind times the relevance of its feature, or pair."""

    def __init__(self, terms: Terms, pairs: int) -> None:
        features = len(terms.starts) - 1
        self._kinds = np.append(terms.kinds, np.full(pairs, Kind.PAIR))
        self._features = np.append(terms.features, features + np.arange(pairs))
        self._relevance = np.ones(features + pairs)
        self._initial_scale = _INITIAL_VARIANCE / max(1, features)
        self._scales = np.full(len(Kind), self._initial_scale)

    def variances(self) -> Floats:
        """Each coefficient's prior variance, which is the inverse of its ridge penalty."""
        variances: Floats = (self._scales * _KIND_VARIANCES)[self._kinds] * self._relevance[self._features]
        return variances

    def update(self, squares: Floats, effective_parameters: Floats) -> None:
        """Re-estimate the overall scale, then each kind's, then each feature's relevance.

        For each coefficient, give its square and 1 − posterior variance / prior variance.
        """
        total = (squares / self.variances()).sum() + _OVERALL_SHRINKAGE * self._initial_scale / self._scales[
            0
        ]
        self._scales *= total / (effective_parameters.sum() + _OVERALL_SHRINKAGE)

        totals = _sum_by(self._kinds, squares / self.variances(), len(Kind))
        counts = _sum_by(self._kinds, effective_parameters, len(Kind))
        geometric_mean = np.exp(np.average(np.log(self._scales), weights=counts + 1e-9))
        self._scales = (totals * self._scales + _KIND_SHRINKAGE * geometric_mean) / (counts + _KIND_SHRINKAGE)

        totals = _sum_by(self._features, squares / self.variances(), len(self._relevance))
        counts = _sum_by(self._features, effective_parameters, len(self._relevance))
        self._relevance = (totals * self._relevance + _FEATURE_SHRINKAGE) / (counts + _FEATURE_SHRINKAGE)


def _sum_by(groups: Ints, values: Floats, count: int) -> Floats:
    return np.bincount(groups, values, count).astype(np.float64)
