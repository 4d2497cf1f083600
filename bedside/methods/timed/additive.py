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
from bedside.methods.timed.hazards import HazardEstimate, HazardPredictor, Hazards, summed_out
from bedside.methods.timed.regression import Regression, regress
from bedside.methods.timed.timeline import Exposure, Timeline, class_at, step_ends, telling_time
from bedside.parallel import one_thread

# Shapes that few events cannot reveal: their variance over the squared parts, times the events.
_UNSEEN_SHAPES = 10.0
_LARGEST_SQUARE = 2.0
_STRENGTH_ROWS = 500


class TimedAdditive(Method):
    name: str = "additive"
    pairs: int = 48

    def learn(self, cohort: Cohort) -> Arrays:
        ends = step_ends(cohort)
        return {"ends": ends, **learn_additive(Timeline(cohort, ends), self.pairs)}

    def restore(self, cohort: Cohort, learnt: Arrays) -> HazardPredictor:
        return HazardPredictor(AdditiveHazards(Timeline(cohort, learnt["ends"]), learnt))


@one_thread()
def learn_additive(timeline: Timeline, most_pairs: int = TimedAdditive().pairs) -> Arrays:
    cohort = timeline.cohort
    sample, exposure = timeline.sample(MAX_ROWS)
    grid = Grid.of(sample, screen_variables(class_at(sample, telling_time(sample)), MAX_VARIABLES), KNOTS)
    terms = Terms.of(grid, sample)
    if len(sample) * len(terms) > MAX_CELLS:
        sample, exposure = timeline.sample(MAX_CELLS // len(terms))
        grid = Grid.of(sample, grid.bins.columns, KNOTS)
        terms = Terms.of(grid, sample)
    positions = grid.positions(sample.values)
    filled = terms.at(positions)
    factors = Factors.of(terms, filled, positions)
    factors.fill(filled, positions)

    fits = list(_regress(timeline, terms, filled, exposure))
    expected = np.array([fit.expected for fit in fits])
    errors = np.array([exposure.events(cause).sum(axis=1) for cause in range(len(fits))]) - expected
    pairs = Pairs.of(terms, filled, positions, errors, expected, most_pairs)
    if len(pairs):
        fits = list(_regress(timeline, terms, pairs.design(filled, positions)[:, :-1], exposure))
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
        "offsets": np.zeros_like(timeline.hazards),
    }
    learnt["offsets"] = exposure.offsets(*AdditiveHazards(timeline, learnt).lifts_and_shares(sample.values))
    return learnt


def _regress(timeline: Timeline, terms: Terms, design: Floats, exposure: Exposure) -> Iterator[Regression]:
    for cause in range(len(timeline.hazards)):
        yield regress(Prior(terms, design.shape[1] - len(terms)), design, exposure, cause, timeline.phases)


class AdditiveHazards(Hazards):
    def __init__(self, timeline: Timeline, learnt: Arrays) -> None:
        cohort = timeline.cohort
        self.timeline = timeline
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
        self._phases = timeline.phases / scales[1]
        coefficients = learnt["coefficients"] * scales[:, None]
        self._of_terms = coefficients[..., : len(terms)].copy()
        self._of_pairs = coefficients[..., len(terms) :]
        self._all_unknown = self._parts(np.full((1, len(self.columns)), np.nan))[2].clip(1e-300)

    def lifts(self, patients: Floats) -> Floats:
        return self.lifts_and_shares(patients)[0]

    def lifts_and_shares(self, patients: Floats) -> tuple[Floats, Floats]:
        """Also (patients, causes): the share of the lift's variance that the known variables account for."""
        return self._lifts(*self._parts(self._grid.positions(patients))[1:])

    def estimate(self, patient: Floats) -> HazardEstimate:
        positions = self._grid.positions(patient[None])
        event = self.timeline.cohort.schema.outcome.event_index
        design, parts, variances = self._parts(positions)
        lifts, shares = self._lifts(parts, variances)
        is_known = ~np.isnan(positions[0])
        timing = self.timeline.timing
        scales = summed_out(self.timeline, timing[0], variances[0])
        known = parts[0, is_known]
        own = known[..., 0] * scales.sum(axis=1) + known[..., 1] * (scales * self._phases).sum(axis=1)

        self._factors.fill(design, positions)
        row = self._pairs.design(design, positions)[0, :-1] - self._centre
        points = np.hstack(
            [np.tile(row, (len(timing), 1)), self._event_phases[:, None] * row[self._drifting]]
        )
        spreads = (np.einsum("hi,ij->hj", points, self._covariance) * points).sum(axis=1)
        unseen = _UNSEEN_SHAPES * np.minimum(own[:, event] ** 2, _LARGEST_SQUARE).sum() / self._events
        return HazardEstimate(
            lifts[0], spreads + unseen, self.columns[is_known], own, self._strengths[is_known], shares[0], {}
        )

    def turning_points(self, column: int) -> Floats:
        return self._grid.knots_in(column)

    @cached_property
    def _event_phases(self) -> Floats:
        """The mean phase of the events up to each horizon."""
        timing = self.timeline.timing[:, self.timeline.cohort.schema.outcome.event_index]
        phases: Floats = (timing * self.timeline.phases).sum(axis=1)
        return phases

    @cached_property
    def _events(self) -> int:
        cohort = self.timeline.cohort
        return max(1, int(cohort.class_counts[cohort.schema.outcome.event_index]))

    @cached_property
    def _strengths(self) -> Floats:
        values = self.timeline.cohort.values
        parts = self._parts(self._grid.positions(values[:: -(-len(values) // _STRENGTH_ROWS)]))[1]
        strengths: Floats = parts[..., 0].var(axis=0).sum(axis=1)
        return strengths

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

    def _lifts(self, parts: Floats, variances: Floats) -> tuple[Floats, Floats]:
        sums = parts.sum(axis=1)
        shares = 1 - variances / self._all_unknown
        lifts = summed_out(self.timeline, sums[..., :1] + sums[..., 1:] * self._phases, variances)
        return lifts + shares[..., None] * self._offsets, shares
