"""Validation on a second cohort: other patients, of another hospital or a later time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bedside.data import Arrays, Cohort, Floats, Ints, Outcome, Schema, TimedOutcome, choose_grouping, quote
from bedside.errors import BadInput
from bedside.evaluation.conclusions import evaluation_conclusion
from bedside.evaluation.design import ExternalOptions
from bedside.evaluation.fold_fits import assess
from bedside.evaluation.measures.subgroups import choose_subgroups
from bedside.evaluation.outcome_matching import class_places, is_crossed, matching_note, recode_outcome
from bedside.evaluation.performance import ValidationSample, check_follow_up, measure_performance
from bedside.evaluation.pooling import prediction_columns
from bedside.evaluation.results import Evaluation, Study
from bedside.evaluation.variable_matching import match_variables
from bedside.methods import Method, method_spec
from bedside.model import Model


class Candidate(NamedTuple):
    """A model to validate, or a method that is about to become one."""

    label: str
    method: Method
    training: Cohort
    # The name of a stored model.
    model: str | None = None


class ExternalCohort:
    """A cohort made ready for models of these schemas. Raises BadInput if it cannot validate them.

    The report is in the first model's classes.
    """

    def __init__(
        self, cohort: Cohort, schemas: Sequence[Schema], asked: ExternalOptions, no_outcome: int
    ) -> None:
        self._theirs = cohort.schema.outcome
        self._ours = [schema.outcome for schema in schemas]
        _check_comparable(self._ours)
        self._truths = [recode_outcome(ours, cohort, asked.confirm) for ours in self._ours]
        self._matched = match_variables(cohort, schemas, no_outcome, asked.accept_extremes)
        rows = np.flatnonzero(self._matched.kept)
        tested = _in_variables_of(schemas[0], self._truths[0].take(rows), self._matched.values[0])
        check_follow_up(tested, "this cohort", "cohort")
        grouping = None if asked.no_group else choose_grouping(cohort, asked.group)
        subgroups = choose_subgroups(tested.schema, asked.subgroups)
        self._tested = ValidationSample(tested, grouping and grouping.take(rows), subgroups, asked.thresholds)

    def patients(self, index: int) -> Floats:
        """The rows to score, in the variables of the model at this index."""
        return self._matched.values[index]

    def summarise(self, entrants: Sequence[Candidate], fits: Sequence[Arrays]) -> Study:
        """Each fit has scored its entrant's `patients`."""
        methods = [
            self._tested.scored_once(entrant.label, entrant.method, self._aligned(index, fit), entrant.model)
            for index, (entrant, fit) in enumerate(zip(entrants, fits, strict=True))
        ]
        evaluation = measure_performance("outside", self._tested, methods)
        auc = evaluation["methods"][0]["metrics"]["auc"]["value"]
        if auc is not None and auc < 0.5 and is_crossed(self._ours[0], self._theirs):
            event = quote(self._ours[0].event)
            raise BadInput(
                f"This cohort's event is {quote(self._theirs.event)} and the model's is {event}. "
                "Matched to each other, they rank the patients backwards, so the labels must mean the same "
                f"in both. Read the cohort again with the event {event}.",
                "cohort",
            )
        evaluation["left_out"] = self._matched.left_out
        evaluation["notes"][:0] = dict.fromkeys([*self._notes(entrants), *self._matched.notes])
        cohort = self._tested.cohort
        return Study(
            evaluation, partial(prediction_columns, cohort, methods, np.zeros(len(cohort), dtype=np.int64))
        )

    def _aligned(self, index: int, fit: Arrays) -> Arrays:
        """With the probabilities in the order of the first model's classes."""
        first = self._ours[0]
        own = self._ours[index]
        if index == 0:
            return fit
        order = np.arange(len(first.classes))
        if len(order) > 2:
            order[class_places(first, own)] = order.copy()
        else:
            # Two models may call the event differently, so each is matched through this cohort's classes.
            order[class_places(first, self._theirs)] = class_places(own, self._theirs)
        return {**fit, "probabilities": fit["probabilities"][:, order]}

    def _notes(self, entrants: Sequence[Candidate]) -> Iterator[str]:
        for index, entrant in enumerate(entrants):
            classes = self._truths[index].outcomes[self._matched.kept]
            if seen := _seen_before(entrant.training, self.patients(index), classes):
                who = "the model" if len(entrants) == 1 or not entrant.model else entrant.label
                yield (
                    f"{seen:,} of the {len(classes):,} rows are identical to rows that {who} learnt from. "
                    "If they are the same patients, these figures flatter it."
                )
            if note := matching_note(self._ours[index], self._theirs):
                yield note


def validate_models(
    models: Mapping[str, Model], cohort: Cohort, asked: ExternalOptions, no_outcome: int
) -> Study:
    """Score fitted models, by name, on the same patients."""
    second = ExternalCohort(cohort, [model.schema for model in models.values()], asked, no_outcome)
    entrants = [
        Candidate(
            _label(model.method, name if len(models) > 1 else None),
            model.method,
            model.predictor.cohort,
            name,
        )
        for name, model in models.items()
    ]
    fits = [assess(model.predictor, second.patients(index)) for index, model in enumerate(models.values())]
    return second.summarise(entrants, fits)


def evaluation_of_model(evaluation: Evaluation, place: int) -> Evaluation:
    """What a comparison of stored models found of one of them."""
    own: Evaluation = {**evaluation, "methods": [evaluation["methods"][place]], "comparisons": []}
    own["conclusion"] = evaluation_conclusion(own)
    return own


def _label(method: Method, name: str | None) -> str:
    return f"{method_spec(method)} ({name})" if name else method_spec(method)


def _check_comparable(ours: Sequence[Outcome]) -> None:
    def shape(outcome: Outcome) -> object:
        horizon = (outcome.horizon, outcome.time_unit) if isinstance(outcome, TimedOutcome) else None
        return len(outcome.classes), horizon

    if len(set(map(shape, ours))) > 1:
        raise BadInput(
            "These models differ in their classes or their main horizon, so they cannot be compared.",
            "models",
        )


def _in_variables_of(schema: Schema, cohort: Cohort, values: Floats) -> Cohort:
    """The cohort's other columns stay as auxiliary columns, to report by."""
    own = cohort.schema
    others = tuple(
        column for column in (*own.variables, *own.auxiliaries) if column.name not in schema.columns
    )
    auxiliaries = dict(zip(own.columns, cohort.values.T, strict=True)) | dict(cohort.auxiliaries)
    joined = Schema(outcome=own.outcome, variables=schema.variables, auxiliaries=others, group=own.group)
    return replace(
        cohort,
        schema=joined,
        values=values,
        auxiliaries={each.name: auxiliaries[each.name] for each in others},
    )


def _seen_before(training: Cohort, values: Floats, classes: Ints) -> int:
    """How many rows repeat the first cohort's, if that is more than its own rows match by chance."""
    learnt = _fingerprints(training.values, training.outcomes)
    _, copies = np.unique(learnt, return_counts=True)
    by_chance = copies[copies > 1].sum() / len(learnt)
    seen = int(np.isin(_fingerprints(values, classes), learnt).sum())
    return seen if seen / len(classes) > 2 * by_chance + 0.05 else 0


def _fingerprints(values: Floats, classes: Ints) -> Floats:
    """A random mix of each row's cells, which differs between any two rows that differ."""
    random = np.random.default_rng(0)
    mix = classes.astype(np.float64)
    for cells in values.T:
        mix += np.where(np.isnan(cells), random.random(), cells * random.random())
    return mix
