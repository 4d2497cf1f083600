"""The additive model's arithmetic for each patient. See `Terms` and `Factors` for the arrays.

Plain loops, with no BLAS, so that an answer depends on neither the thread count nor the batch.
"""

import numpy as np

from bedside.data import Floats, Ints
from bedside.kernels.binning import has_same_blanks_as_previous
from bedside.kernels.compile import inlined, kernel


@kernel
def expand(positions: Floats, starts: Ints, table: Floats, offsets: Ints) -> Floats:
    """(rows, terms): each term, interpolated linearly between its feature's states. Zero if unknown."""
    terms = np.zeros((len(positions), starts[-1]))
    for row in range(len(positions)):
        for feature in range(len(starts) - 1):
            position = positions[row, feature]
            if np.isnan(position):
                continue
            width = starts[feature + 1] - starts[feature]
            fraction = position - int(position)
            below = offsets[feature] + int(position) * width
            above = below + width if fraction else below
            for term in range(width):
                low = table[below + term]
                high = table[above + term]
                terms[row, starts[feature] + term] = low + fraction * (high - low)
    return terms


@inlined
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for place in range(len(first)):
        total += first[place] * second[place]
    return total


@inlined
def _add(total: Floats, scale: float, vector: Floats) -> None:
    for place in range(len(total)):
        total[place] += scale * vector[place]


@kernel
def _precision_root(position: Floats, grams: Floats) -> Floats:
    """The upper Cholesky factor of the hidden factors' precision, given the features that are known."""
    size = grams.shape[1]
    root = np.zeros((size, size))
    for factor in range(size):
        root[factor, factor] = 1
    for feature in range(len(position)):
        if not np.isnan(position[feature]):
            _add(root.reshape(-1), 1.0, grams[feature].reshape(-1))
    for factor in range(size):
        scale = 1 / np.sqrt(root[factor, factor])
        for later in range(size):
            root[factor, later] *= scale
        for later in range(factor + 1, size):
            # Whole rows are quicker than their upper parts, and the rest is never read.
            _add(root[later], -root[factor, later], root[factor])
    return root


@kernel
def _solve(root: Floats, vector: Floats) -> Floats:
    """x such that RᵀR x = vector, for the upper Cholesky factor R, by forward and back substitution."""
    solved = vector.copy()
    for factor in range(len(root)):
        solved[factor] /= root[factor, factor]
        _add(solved[factor + 1 :], -solved[factor], root[factor, factor + 1 :])
    for factor in range(len(root) - 1, -1, -1):
        solved[factor] -= _dot(root[factor, factor + 1 :], solved[factor + 1 :])
        solved[factor] /= root[factor, factor]
    return solved


@inlined
def _has_unknown(position: Floats) -> bool:
    gap = False
    for place in position:
        gap |= np.isnan(place)
    return gap


@kernel
def impute(
    terms: Floats, positions: Floats, features: Ints, loadings: Floats, noise: Floats, grams: Floats
) -> None:
    """Set the terms of unknown features to their mean given the known ones."""
    for row in range(len(terms)):
        if not _has_unknown(positions[row]):
            continue
        information = np.zeros(loadings.shape[1])
        for term in range(len(features)):
            _add(information, terms[row, term] / noise[term], loadings[term])
        factors = _solve(_precision_root(positions[row], grams), information)
        for term in range(len(features)):
            if np.isnan(positions[row, features[term]]):
                terms[row, term] = _dot(loadings[term], factors)


@kernel
def marginalise(
    terms: Floats,
    positions: Floats,
    features: Ints,
    loadings: Floats,
    noise: Floats,
    grams: Floats,
    residuals: Floats,
    coefficients: Floats,
    signs: Floats,
    max_ratio: float,
) -> tuple[Floats, Floats]:
    """Each known feature's contribution to each output, and the variance that the unknown ones leave.

    This is conditioning in a multivariate Normal, through the factors (Woodbury's identity). A known feature
    is credited with what it implies about the unknown ones. The coefficients are (outputs, terms), and the
    results (rows, features, outputs) and (rows,). See `SlopeBounds` for the last two arguments.
    """
    contributions = np.zeros((len(terms), positions.shape[1], len(coefficients)))
    variances = np.zeros(len(terms))
    slopes = coefficients.copy()
    for row in range(len(terms)):
        if row and has_same_blanks_as_previous(positions, row):
            variances[row] = variances[row - 1]
        else:
            variances[row] = _implied_slopes(
                slopes, positions[row], features, loadings, noise, grams, residuals, coefficients
            )
            _bound_slopes(slopes, signs, max_ratio)
        for outcome in range(len(coefficients)):
            for term in range(len(features)):
                contributions[row, features[term], outcome] += terms[row, term] * slopes[outcome, term]
    return contributions, variances


@inlined
def _bound_slopes(slopes: Floats, signs: Floats, max_ratio: float) -> None:
    for term in range(len(signs)):
        if signs[term]:
            size = max(signs[term] * slopes[0, term], 0.0)
            slopes[0, term] = signs[term] * size
            for outcome in range(1, len(slopes)):
                slopes[outcome, term] = min(max(slopes[outcome, term], -max_ratio * size), max_ratio * size)


@kernel
def _implied_slopes(
    slopes: Floats,
    position: Floats,
    features: Ints,
    loadings: Floats,
    noise: Floats,
    grams: Floats,
    residuals: Floats,
    coefficients: Floats,
) -> float:
    """The variance that the unknown terms leave. Also sets `slopes`.

    A known term's slope is its coefficient, plus the regression on it of the unknown terms' sum.
    """
    for outcome in range(len(coefficients)):
        for term in range(len(features)):
            slopes[outcome, term] = coefficients[outcome, term]
    if not _has_unknown(position):
        return 0.0
    root = _precision_root(position, grams)
    variance = 0.0
    for outcome in range(len(coefficients)):
        hidden = np.zeros(loadings.shape[1])
        for term in range(len(features)):
            if np.isnan(position[features[term]]):
                _add(hidden, coefficients[outcome, term], loadings[term])
                variance += residuals[term] * coefficients[outcome, term] ** 2
        solved = _solve(root, hidden)
        variance += _dot(hidden, solved)
        for term in range(len(features)):
            if not np.isnan(position[features[term]]):
                slopes[outcome, term] += _dot(loadings[term], solved) / noise[term]
    return variance


@kernel
def pair_products(
    terms: Floats, positions: Floats, sides: Ints, features: Ints, means: Floats, deviations: Floats
) -> Floats:
    """(rows, pairs): each standardised product, or NaN if a side is unknown."""
    products = np.full((len(terms), len(means)), np.nan)
    for row in range(len(terms)):
        for pair in range(len(means)):
            first = sides[0, pair]
            second = sides[1, pair]
            if not np.isnan(positions[row, features[first]] + positions[row, features[second]]):
                products[row, pair] = (terms[row, first] * terms[row, second] - means[pair]) / deviations[
                    pair
                ]
    return products


@kernel
def add_pairs(
    contributions: Floats, variances: Floats, products: Floats, features: Ints, coefficients: Floats
) -> None:
    """Share each known product equally between its two `features`, and add an unknown one's variance."""
    for row in range(len(products)):
        for pair in range(products.shape[1]):
            for outcome in range(len(coefficients)):
                half = products[row, pair] * coefficients[outcome, pair] / 2
                if np.isnan(half):
                    variances[row] += coefficients[outcome, pair] ** 2
                else:
                    contributions[row, features[0, pair], outcome] += half
                    contributions[row, features[1, pair], outcome] += half


@kernel
def discount_redundant(log_likelihood_ratios: Floats, positions: Floats, redundancy: Floats) -> Floats:
    """The (rows, features, classes) ratios, each divided in place by its number of known copies.

    That number is the sum of the feature's redundancy with every known feature, itself included.
    """
    copies = np.empty(len(redundancy))
    for row in range(len(log_likelihood_ratios)):
        if not (row and has_same_blanks_as_previous(positions, row)):
            copies[:] = 0
            for feature in range(len(redundancy)):
                if not np.isnan(positions[row, feature]):
                    _add(copies, 1.0, redundancy[feature])
        for feature in range(len(redundancy)):
            share = 1 / max(copies[feature], 1)
            for outcome in range(log_likelihood_ratios.shape[2]):
                log_likelihood_ratios[row, feature, outcome] *= share
    return log_likelihood_ratios


@kernel
def sum_features(contributions: Floats) -> Floats:
    """(rows, classes): the sum over the features. NumPy is slow at this when the classes are few."""
    sums = np.empty((len(contributions), contributions.shape[2]))
    for row in range(len(contributions)):
        for outcome in range(contributions.shape[2]):
            total = 0.0
            for feature in range(contributions.shape[1]):
                total += contributions[row, feature, outcome]
            sums[row, outcome] = total
    return sums
