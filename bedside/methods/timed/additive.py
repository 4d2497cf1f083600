"""The `additive` method for a timed outcome: a smooth curve for each variable, in each cause's log hazard."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from bedside.data import Arrays, Cohort, Floats, nest, unnest
from bedside.methods.additive.factors import Factors
from bedside.methods.additive.method import KNOTS, MAX_CELLS, MAX_ROWS, MAX_VARIABLES
from bedside.methods.additive.pairs import Pairs
from bedside.methods.additive.regression import Prior
from bedside.methods.additive.terms import Terms
from bedside.methods.method import Method
from bedside.methods.prepare.grid import Grid
from bedside.methods.prepare.screen import screen_variables, screening_notes
from bedside.methods.timed.baseline import BaselineHazard, Exposure, class_at, reference_time, step_ends
from bedside.methods.timed.hazards import HazardEstimate, HazardModel, HazardPredictor, attenuated
from bedside.methods.timed.regression import Regression, regress
from bedside.parallel import one_thread

# Shapes that few events cannot reveal: their variance over the squared parts, times the events.
_UNSEEN_SHAPES = 10.0
_MAX_SQUARE = 2.0
_IMPORTANCE_ROWS = 500


class TimedAdditive(Method):
    name: str = "additive"
    pairs: int = 48

    def learn(self, cohort: Cohort) -> Arrays:
        ends = step_ends(cohort)
        return {"ends": ends, **learn_additive(BaselineHazard(cohort, ends), self.pairs)}

    def restore(self, cohort: Cohort, learnt: Arrays) -> HazardPredictor:
        return HazardPredictor(AdditiveHazards(BaselineHazard(cohort, learnt["ends"]), learnt))


@one_thread()
def learn_additive(baseline: BaselineHazard, most_pairs: int = TimedAdditive().pairs) -> Arrays:
    cohort = baseline.cohort
    sample, exposure = baseline.sample(MAX_ROWS)
    grid = Grid.of(sample, screen_variables(class_at(sample, reference_time(sample)), MAX_VARIABLES), KNOTS)
    terms = Terms.of(grid, sample)
    if len(sample) * len(terms) > MAX_CELLS:
        sample, exposure = baseline.sample(MAX_CELLS // len(terms))
        grid = Grid.of(sample, grid.bins.columns, KNOTS)
        terms = Terms.of(grid, sample)
    positions = grid.positions(sample.values)
    filled = terms.at(positions)
    factors = Factors.of(terms, filled, positions)
    factors.fill(filled, positions)

    fits = list(_regress(baseline, terms, filled, exposure))
    expected = np.array([fit.expected for fit in fits])
    errors = np.array([exposure.events(cause).sum(axis=1) for cause in range(len(fits))]) - expected
    pairs = Pairs.of(terms, filled, positions, errors, expected, most_pairs)
    if len(pairs):
        fits = list(_regress(baseline, terms, pairs.design(filled, positions)[:, :-1], exposure))
    of_event = fits[cohort.schema.outcome.event_index]
    learnt = {
        **nest("grid", grid.arrays()),
        **nest("terms", terms.arrays()),
        **nest("factors", factors.arrays()),
        **nest("pairs", pairs.arrays()),
        "coefficients": np.array([fit.coefficients for fit in fits]),
        "drifting": of_event.drifting,
        "covariance": of_event.covariance,
        "centre": of_event.centre,
        "offsets": np.zeros_like(baseline.hazards),
    }
    learnt["offsets"] = exposure.offsets(
        *AdditiveHazards(baseline, learnt).ratios_and_explained(sample.values)
    )
    return learnt


def _regress(
    baseline: BaselineHazard, terms: Terms, design: Floats, exposure: Exposure
) -> Iterator[Regression]:
    for cause in range(len(baseline.hazards)):
        yield regress(
            Prior(terms, design.shape[1] - len(terms)), design, exposure, cause, baseline.time_transform
        )


class AdditiveHazards(HazardModel):
    def __init__(self, baseline: BaselineHazard, learnt: Arrays) -> None:
        cohort = baseline.cohort
        self.baseline = baseline
        self.notes = screening_notes(cohort, MAX_VARIABLES)
        self._grid = Grid.restore(cohort.schema, unnest("grid", learnt))
        self.columns = self._grid.bins.columns
        self._terms = terms = Terms(**unnest("terms", learnt))
        self._factors = Factors(terms, **unnest("factors", learnt))
        self._pairs = Pairs(terms, **unnest("pairs", learnt))
        self._drifting = learnt["drifting"]
        self._covariance = learnt["covariance"]
        self._offsets = learnt["offsets"]
        self._centre = learnt["centre"]
        # Scaled so that the squares of a steady part and of a drift add up to their variance over the steps.
        scales = np.array([1, 3**-0.5])
        self._time_transform = baseline.time_transform / scales[1]
        coefficients = learnt["coefficients"] * scales[:, None]
        self._of_terms = coefficients[..., : len(terms)].copy()
        self._of_pairs = coefficients[..., len(terms) :]
        self._total_variances = self._parts(np.full((1, len(self.columns)), np.nan))[2].clip(1e-300)

    def log_hazard_ratios(self, patients: Floats) -> Floats:
        return self.ratios_and_explained(patients)[0]

    def ratios_and_explained(self, patients: Floats) -> tuple[Floats, Floats]:
        """Also (patients, causes): the share of the lift's variance that the known variables account for."""
        return self._log_hazard_ratios(*self._parts(self._grid.positions(patients))[1:])

    def estimate(self, patient: Floats) -> HazardEstimate:
        positions = self._grid.positions(patient[None])
        event = self.baseline.cohort.schema.outcome.event_index
        design, parts, variances = self._parts(positions)
        log_hazard_ratios, explained = self._log_hazard_ratios(parts, variances)
        is_known = ~np.isnan(positions[0])
        hazard_shares = self.baseline.hazard_shares
        scales = attenuated(self.baseline, hazard_shares[0], variances[0])
        known = parts[0, is_known]
        own = known[..., 0] * scales.sum(axis=1) + known[..., 1] * (scales * self._time_transform).sum(axis=1)

        self._factors.fill(design, positions)
        row = self._pairs.design(design, positions)[0, :-1] - self._centre
        points = np.hstack(
            [np.tile(row, (len(hazard_shares), 1)), self._mean_time_transform[:, None] * row[self._drifting]]
        )
        spreads = (np.einsum("hi,ij->hj", points, self._covariance) * points).sum(axis=1)
        unseen = _UNSEEN_SHAPES * np.minimum(own[:, event] ** 2, _MAX_SQUARE).sum() / self._event_count
        return HazardEstimate(
            log_hazard_ratios[0],
            spreads + unseen,
            self.columns[is_known],
            own,
            self._importances[is_known],
            explained[0],
            {},
        )

    def turning_points(self, column: int) -> Floats:
        return self._grid.knots_in(column)

    @cached_property
    def _mean_time_transform(self) -> Floats:
        """The mean phase of the events up to each horizon."""
        hazard_shares = self.baseline.hazard_shares[:, self.baseline.cohort.schema.outcome.event_index]
        time_transform: Floats = (hazard_shares * self.baseline.time_transform).sum(axis=1)
        return time_transform

    @cached_property
    def _event_count(self) -> int:
        cohort = self.baseline.cohort
        return max(1, int(cohort.class_counts[cohort.schema.outcome.event_index]))

    @cached_property
    def _importances(self) -> Floats:
        values = self.baseline.cohort.values
        parts = self._parts(self._grid.positions(values[:: -(-len(values) // _IMPORTANCE_ROWS)]))[1]
        importances: Floats = parts[..., 0].var(axis=0).sum(axis=1)
        return importances

    def _parts(self, positions: Floats) -> tuple[Floats, Floats, Floats]:
        """The terms; (patients, features, causes, 2) steady parts and drifts; the variance of the unknown."""
        design = self._terms.at(positions)
        causes = len(self._of_terms)
        parts = np.empty((*positions.shape, causes, 2))
        variances = np.empty((len(positions), causes))
        for cause in range(causes):
            own, variance = self._factors.sum_out(design, positions, self._of_terms[cause])
            if len(self._pairs):
                self._pairs.add_to(own, variance, design, positions, self._of_pairs[cause])
            parts[:, :, cause] = own
            variances[:, cause] = variance
        return design, parts, variances

    def _log_hazard_ratios(self, parts: Floats, variances: Floats) -> tuple[Floats, Floats]:
        sums = parts.sum(axis=1)
        explained = 1 - variances / self._total_variances
        log_hazard_ratios = attenuated(
            self.baseline, sums[..., :1] + sums[..., 1:] * self._time_transform, variances
        )
        return log_hazard_ratios + explained[..., None] * self._offsets, explained
