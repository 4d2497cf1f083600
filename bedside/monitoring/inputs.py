"""The alarms for inputs: a variable that has gone blank or moved, and a rise in refusals.

Each variable that carries the model gives a few signals: that it is blank, that it is beyond one of the
cohort's quantiles, or that it has some level. A signal may be much commoner than in the cohort, since any
hospital differs, but only a little commoner than in the service's own first weeks.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from bedside.data import Arrays, Flags, Floats, Ints
from bedside.kernels.changes import UNSEEN
from bedside.methods import Predictor
from bedside.monitoring import signals
from bedside.monitoring.indicators import (
    ABOVE,
    BELOW,
    BLANK,
    INDICATOR_KINDS,
    MAX_VARIABLES,
    MIN_EFFECT,
    IndicatorKind,
    choose_indicators,
)
from bedside.monitoring.signals import Run

# The shifts that are tolerated, in standard deviations of a Normal variable.
_FROM_COHORT = 1.25
_FROM_FIRST_WEEKS = 0.4
# Callers leave much out. Until their habits are known, a variable may be blank this often.
_BLANKS_AT_FIRST = 0.6
# Refusals are tolerated at the first rate, or up to the second if they were common in the first calls.
_REFUSALS = (0.1, 0.6)
_FIRST_CALLS = 200
# What is said of the latest patients rests on about this many.
_LATELY = 300
# The service's own rates are taken when it has seen this many patients, until its first weeks are over.
_BASELINE_SIZES = (50, 100, 200, 400, 800, 1600, 3200)
_FIRST_WEEKS_SECONDS = 28 * 86_400
_FIRST_WEEKS_PATIENTS = 200


class InputChange(NamedTuple):
    column: int
    fact: IndicatorKind
    # The number that values are beyond, or the level's position.
    value: float
    # How common the fact is in the cohort, and was in the first weeks if those are known.
    in_cohort: float
    at_first: float | None
    run: Run


@dataclass(eq=False)
class InputMonitor:
    """Follows one model's inputs. It holds counts and statistics, and no patient's values."""

    # (signals,) each.
    columns: Ints
    facts: Ints
    values: Floats
    in_cohort: Floats
    # How far each signal's variable moves the log odds, on average.
    moves: Floats
    # (2, signals): those in whom each signal was seen, and those who had it: so far, at first, and lately.
    totals: Floats
    baseline: Floats
    lately: Floats
    # The patients seen, and when the first and the latest were.
    progress: Floats
    state: Floats
    refusals: Floats
    # The first calls, and how many of them were refused.
    first_calls: Floats
    # (variables,): each one's part in the latest refusals.
    blame: Floats
    # Whether two patients seldom have all the same values, as they do with a few categories.
    tells_patients_apart: Flags

    @classmethod
    def of(cls, predictor: Predictor, smallest_group: int) -> Self:
        """A new watch for a model. No signal's value is more extreme than `smallest_group` past patients'."""
        rows = choose_indicators(predictor, smallest_group)
        sample = predictor.cohort.values[:: -(-len(predictor.cohort) // 200)]
        columns, facts, values, rates, moves = np.array(rows).reshape(-1, 5).T.copy()
        return cls(
            *(columns.astype(np.int64), facts.astype(np.int64), values, rates, moves),
            totals=np.zeros((2, len(rows))),
            baseline=np.zeros((2, len(rows))),
            lately=np.zeros((2, len(rows))),
            progress=np.zeros(3),
            state=signals.new_state(len(rows)),
            refusals=signals.new_state(1),
            tells_patients_apart=np.array(len({row.tobytes() for row in sample}) >= 0.9 * len(sample)),
            first_calls=np.zeros(2),
            blame=np.zeros(len(predictor.cohort.schema.variables)),
        )

    def to_arrays(self) -> Arrays:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(**{field.name: arrays[field.name].copy() for field in fields(cls)})

    @property
    def patients(self) -> int:
        return int(self.progress[0])

    @property
    def since(self) -> float:
        """When the first patient was asked about."""
        return float(self.progress[1])

    def forget_patients(self) -> None:
        """Refusals are kept, since a refused patient is not stored."""
        for counts in (self.totals, self.baseline, self.lately, self.progress, self.state):
            counts.fill(0)

    def see(self, patients: Floats, times: Floats, typed: Flags | None = None) -> bool:
        """Take in more patients, in the order of asking. A blank in a `typed` one says only haste.

        Returns:
            Whether there was an alarm after any of them, even one that has since ended.
        """
        if not len(patients):
            return False
        seen = self._observe(patients, typed)
        fading = (1 - 1 / _LATELY) ** np.arange(min(len(seen), 10 * _LATELY))[::-1, None]
        latest = seen[-len(fading) :]
        self.lately *= (1 - 1 / _LATELY) ** len(seen)
        self.lately += [(fading * (latest != UNSEEN)).sum(axis=0), (fading * (latest == 1)).sum(axis=0)]
        if not self.patients:
            self.progress[1] = times[0]
        stops = [size - self.patients for size in _BASELINE_SIZES if 0 < size - self.patients < len(seen)]
        was_alarmed = False
        for some, when in zip(np.split(seen, stops), np.split(times, stops), strict=True):
            was_alarmed |= signals.follow(self.state, some, when, self._tolerated())
            self.totals += [(some != UNSEEN).sum(axis=0), (some == 1).sum(axis=0)]
            self.progress[[0, 2]] = self.patients + len(some), when[-1]
            if self.patients in _BASELINE_SIZES:
                self._take_baseline()
        return was_alarmed

    def see_attempts(self, refused: Flags, times: Floats) -> None:
        """Take in whether each of more calls was refused."""
        first = min(len(refused), _FIRST_CALLS - int(self.first_calls[0]))
        self.first_calls += first, refused[:first].sum()
        later = np.clip(1.5 * self.first_calls[1] / _FIRST_CALLS, *_REFUSALS)
        seen = refused.astype(np.int8)[:, None]
        for calls, tolerated in [(slice(first), _REFUSALS[0]), (slice(first, None), later)]:
            signals.follow(self.refusals, seen[calls], times[calls], np.array([tolerated]))

    def see_causes(self, refusals: int, by_column: Mapping[int, int]) -> None:
        """Take in how many of some more refusals each variable caused."""
        kept = 0.8**refusals
        self.blame *= kept
        for column, count in by_column.items():
            self.blame[column] += (1 - kept) * count / refusals

    def changes(self) -> list[InputChange]:
        """One for each variable that is in alarm, the variables that carry the model most first."""
        by_column: dict[int, InputChange] = {}
        # The fact that has grown most, which for a number is the farthest quantile passed, says most.
        for run in sorted(signals.alarms(self.state), key=self._growth):
            seen, hits = self.baseline[:, run.signal]
            column = int(self.columns[run.signal])
            by_column[column] = InputChange(
                column,
                INDICATOR_KINDS[self.facts[run.signal]],
                float(self.values[run.signal]),
                float(self.in_cohort[run.signal]),
                float(hits / seen) if seen else None,
                run,
            )
        return sorted(by_column.values(), key=lambda change: change.run.signal)

    def rise_in_refusals(self) -> Run | None:
        return next(iter(signals.alarms(self.refusals)), None)

    def causes_of_refusals(self) -> list[int]:
        """The columns behind many of the latest refusals."""
        columns: list[int] = np.flatnonzero(self.blame > 0.3)[:MAX_VARIABLES].tolist()
        return columns

    def _growth(self, run: Run) -> float:
        return run.hits / run.patients - float(self.in_cohort[run.signal])

    def _observe(self, patients: Floats, typed: Flags | None) -> NDArray[np.int8]:
        seen = np.empty((len(patients), len(self.columns)), np.int8, order="F")
        for column in np.unique(self.columns).tolist():
            cells = np.ascontiguousarray(patients[:, column])
            blank = np.isnan(cells)
            for signal in np.flatnonzero(self.columns == column).tolist():
                fact = self.facts[signal]
                value = self.values[signal]
                own = seen[:, signal]
                if fact == BLANK:
                    own[:] = blank if typed is None else np.where(typed, UNSEEN, blank)
                else:
                    own[:] = (
                        cells > value if fact == ABOVE else cells < value if fact == BELOW else cells == value
                    )
                    own[blank] = UNSEEN
        return seen

    def _first_weeks_are_over(self) -> bool:
        patients, first, latest = self.progress
        return bool(patients > _FIRST_WEEKS_PATIENTS and latest - first > _FIRST_WEEKS_SECONDS)

    def _take_baseline(self) -> None:
        if self._first_weeks_are_over():
            return
        # A fault must not become the norm. But a variable that was always blank has no other norm.
        keeps = np.isin(self.columns, [change.column for change in self.changes()]) & (self.baseline[0] > 0)
        self.baseline[:, ~keeps] = self.totals[:, ~keeps]

    def _tolerated(self) -> Floats:
        from scipy.special import ndtr, ndtri

        # A weak variable may shift further, since it takes more of it to move the risks.
        slack = MIN_EFFECT / self.moves
        is_blank = self.facts == BLANK
        by_cohort = ndtr(ndtri(self.in_cohort.clip(0.005)) + np.maximum(_FROM_COHORT, slack))
        by_cohort[is_blank] = (
            1 if self._first_weeks_are_over() else by_cohort[is_blank].clip(_BLANKS_AT_FIRST)
        )
        seen, hits = self.baseline
        # The upper end of what the first weeks leave open: a Wilson bound at three standard errors.
        at_first = (hits + 4.5 + 3 * np.sqrt(hits * (seen - hits) / np.maximum(seen, 1) + 2.25)) / (seen + 9)
        by_first_weeks = ndtr(ndtri(at_first.clip(0.005, 1)) + np.maximum(_FROM_FIRST_WEEKS, slack))
        by_first_weeks[is_blank] = np.maximum(by_first_weeks, at_first + slack.clip(0.1, 0.5))[is_blank]
        tolerated: Floats = np.minimum(by_cohort, by_first_weeks)
        return tolerated
