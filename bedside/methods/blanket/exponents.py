"""Fitting an exponent to each arc's table (Zaidi and others, 2017), so that shared evidence counts once."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from bedside.data import Cohort, Floats, Ints
from bedside.kernels.arc_search import MAX_LINKS, Arcs
from bedside.kernels.arc_tables import NO_FEATURE, read_tables
from bedside.methods.blanket.tables import Table, Tables
from bedside.methods.prepare.grid import Grid
from bedside.methods.probability import softmax

# The Normal prior of an exponent. Naive Bayes takes each to be 1.
_PRIOR_MEAN = 0.3
_PRIOR_DEVIATION = 0.45
# The log prior odds of a link: an arc between two of the outcome's children. An arc from the outcome has 0.
_LINK_LOG_ODDS = -2.0
# Links are sought among this many of the strongest variables.
_LINKED_VARIABLES = 9
_MAX_LINK_CELLS = 400
_INTERCEPT_PRECISION = 0.01
_NEWTON_STEPS = 30
# The three-point Gauss-Jacobi rule for ∫ 2t f(t) dt from 0 to 1: each t and its weight.
_SECANT = ((0.2123, 0.1397), (0.5905, 0.4585), (0.9114, 0.4018))
_REFERENCE_ROWS = 400


class _Posterior(NamedTuple):
    """The mode and Laplace's approximation. The classes' intercepts follow the arcs' exponents."""

    mode: Floats
    precision: Floats
    # (rows, classes)
    probabilities: Floats


def fit_arcs(cohort: Cohort, grid: Grid) -> Arcs:
    """The candidate arcs, with their tables and the joint posterior of their exponents."""
    estimator = Tables(cohort, grid)

    def held_out(ends: list[tuple[int, int]], tables: list[Table]) -> Floats:
        """(rows, arcs, classes): each row's log ratios, from tables that have not seen it."""
        layout = _pairs(ends), grid.bins.arities, _starts(tables)
        _, member, other, _ = _stacked(tables, cohort)
        is_member = cohort.outcomes[:, None, None] == np.arange(len(cohort.class_counts))
        return np.where(
            is_member, *(read_tables(estimator.positions, *layout, own) for own in (member, other))
        )

    ends = [(child, NO_FEATURE) for child in range(len(grid.bins))]
    tables = [*estimator.of_children]
    factors = held_out(ends, tables)
    posterior = _fit_exponents(factors, cohort)

    links = _candidate_links(factors, posterior, grid.bins.arities)
    link_tables = [estimator.of_link(*link) for link in links]
    link_factors = held_out(links, link_tables)
    if kept := _best_links(factors, link_factors, posterior, cohort):
        ends += [links[place] for place in kept]
        tables += [link_tables[place] for place in kept]
        factors = np.concatenate([factors, link_factors[:, kept]], axis=1)
        posterior = _fit_exponents(factors, cohort)

    count = len(ends)
    joint = _secant_precision(factors, posterior, cohort)
    # Centred so, the factors are uncorrelated with the intercepts, which can then be set apart.
    centres = np.linalg.solve(joint[count:, count:], joint[count:, :count]).T
    precision = joint[:count, :count] - centres @ joint[count:, :count]
    rows = _reference_rows(posterior.probabilities)
    whole = _stacked(tables, cohort)
    return Arcs(
        ends=_pairs(ends),
        starts=_starts(tables),
        log_ratios=whole.log_ratios,
        variances=whole.variances,
        centres=np.ascontiguousarray(centres, np.float64),
        precision=precision,
        potentials=precision @ posterior.mode[:count],
        log_priors=_log_density() + _LINK_LOG_ODDS * (_pairs(ends)[:, 1] != NO_FEATURE),
        reference_factors=(factors[rows] - centres).transpose(1, 2, 0).copy(),
        reference_risks=posterior.probabilities[rows].T.copy(),
        rates=cohort.base_rates.copy(),
    )


def _secant_precision(factors: Floats, posterior: _Posterior, cohort: Cohort) -> Floats:
    """The posterior's precision, with the information averaged along the way to the empty graph.

    Where the classes are nearly separable the likelihood is flat at the mode, and there every arc would seem
    needless. With these weights the quadratic is about right at both ends (Taylor's integral remainder).
    """
    precision = np.diag(_prior_precisions(factors))
    log_rates = np.log(cohort.base_rates)
    log_ratios = np.log(posterior.probabilities) - log_rates
    for power, weight in _SECANT:
        softened = softmax(log_rates + power * log_ratios)
        precision += weight * _derivatives(factors, softened, cohort.outcomes)[1]
    return precision


def _prior_precisions(factors: Floats) -> Floats:
    return np.repeat([_PRIOR_DEVIATION**-2, _INTERCEPT_PRECISION], factors.shape[1:])


def _log_density() -> float:
    """The log of an exponent's prior density at zero, less the constant that Laplace's method cancels."""
    return float(-np.log(_PRIOR_DEVIATION) - (_PRIOR_MEAN / _PRIOR_DEVIATION) ** 2 / 2)


def _pairs(ends: list[tuple[int, int]]) -> Ints:
    return np.array(ends, np.int64).reshape(-1, 2)


def _starts(tables: list[Table]) -> Ints:
    return np.cumsum([0, *(len(table.log_ratios) for table in tables)])


def _stacked(tables: list[Table], cohort: Cohort) -> Table:
    empty = Table(*np.empty((4, 0, len(cohort.class_counts))))
    return Table(*(np.ascontiguousarray(np.vstack(parts)) for parts in zip(empty, *tables, strict=True)))


def _derivatives(factors: Floats, probabilities: Floats, outcomes: Ints) -> tuple[Floats, Floats]:
    """The log likelihood's gradient and information, for the exponents and then the intercepts."""
    residuals = np.eye(probabilities.shape[1])[outcomes] - probabilities
    deviations = factors - np.einsum("rac,rc->ra", factors, probabilities)[..., None]
    weighted = deviations * probabilities[:, None]
    mixed = weighted.sum(axis=0)
    information = np.block(
        [
            [np.tensordot(weighted, deviations, axes=([0, 2], [0, 2])), mixed],
            [mixed.T, np.diag(probabilities.sum(axis=0)) - probabilities.T @ probabilities],
        ]
    )
    return np.append(np.einsum("rac,rc->a", factors, residuals), residuals.sum(axis=0)), information


def _fit_exponents(factors: Floats, cohort: Cohort) -> _Posterior:
    """The posterior of a conditional logit on the factors, by Newton's method with step halving."""
    rows, count, _ = factors.shape
    means = np.append(np.full(count, _PRIOR_MEAN), np.log(cohort.base_rates))
    precisions = _prior_precisions(factors)

    def evaluate(point: Floats) -> tuple[float, Floats]:
        probabilities = softmax(point[:count] @ factors + point[count:])
        likelihood = np.log(probabilities[np.arange(rows), cohort.outcomes]).sum()
        return likelihood - precisions @ (point - means) ** 2 / 2, probabilities

    mode = np.append(np.zeros(count), means[count:])
    height, probabilities = evaluate(mode)
    for _ in range(_NEWTON_STEPS):
        gradient, information = _derivatives(factors, probabilities, cohort.outcomes)
        gradient -= precisions * (mode - means)
        precision = information + np.diag(precisions)
        change = np.linalg.solve(precision, gradient)
        while gradient @ change > 1e-4 and (tried := evaluate(mode + change))[0] < height:
            change /= 2
        if not gradient @ change > 1e-4:
            break
        mode += change
        height, probabilities = tried
    return _Posterior(mode, precision, probabilities)


def _candidate_links(factors: Floats, posterior: _Posterior, arities: Ints) -> list[tuple[int, int]]:
    """(child, parent) pairs of the strongest variables. The parent is the stronger, so there is no cycle."""
    spreads = (factors - factors.mean(axis=2, keepdims=True)).std(axis=0).sum(axis=1)
    strongest = np.argsort(-spreads * np.abs(posterior.mode[: len(spreads)]), kind="stable")
    return [
        (child, parent)
        for parent, child in combinations(strongest[:_LINKED_VARIABLES].tolist(), 2)
        if arities[child] * arities[parent] <= _MAX_LINK_CELLS
    ]


def _best_links(factors: Floats, links: Floats, posterior: _Posterior, cohort: Cohort) -> list[int]:
    """The places of the links that would each most raise the score of the model of all the children."""
    count = links.shape[1]
    both = np.concatenate([links, factors], axis=1)
    gradient, information = _derivatives(both, posterior.probabilities, cohort.outcomes)
    shared = information[count:, :count]
    explained = (shared * np.linalg.solve(posterior.precision, shared)).sum(axis=0)
    precisions = information.diagonal()[:count] - explained + _PRIOR_DEVIATION**-2
    exponents = (gradient[:count] + _PRIOR_MEAN / _PRIOR_DEVIATION**2) / precisions
    gains = (precisions * exponents**2 - np.log(precisions)) / 2 + _log_density() + _LINK_LOG_ODDS
    best = np.argsort(-gains, kind="stable")
    return [*best[(gains[best] > 0) & (exponents[best] > 0)][:MAX_LINKS].tolist()]


def _reference_rows(probabilities: Floats) -> Ints:
    """A systematic sample of the rows, along the probability of the commonest class."""
    order = np.argsort(probabilities[:, probabilities.sum(axis=0).argmax()].round(9), kind="stable")
    count = min(len(order), _REFERENCE_ROWS)
    return order[(2 * np.arange(count) + 1) * len(order) // (2 * count)]
