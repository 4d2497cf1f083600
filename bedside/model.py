"""A fitted model: what the Python API, the command line and the server all ask."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from bedside import fitting, questions
from bedside.answer import answer, score
from bedside.arrays import Arrays, Floats
from bedside.cohort import Cohort
from bedside.methods.catalogue import DEFAULT_METHOD, method_spec, parse_method
from bedside.methods.method import Method
from bedside.patients import PatientCheck
from bedside.results import Result, Rule
from bedside.schema import Schema


class Model:
    """A method fitted to a cohort. Get one from `bedside.fit` or `bedside.load`. Threads may share it.

    A model holds its cohort's rows, which its evidence is counted from, so it is patient data.

    Attributes:
        method: The method and its options.
        cohort: The past patients.
        learnt: What fitting found, as plain arrays.
    """

    def __init__(self, method: Method, cohort: Cohort, learnt: Arrays) -> None:
        self.method, self.cohort, self.learnt = method, cohort, learnt
        self.predictor = fitting.restore(method, cohort, learnt)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.method, self.cohort, self.learnt)

    def __repr__(self) -> str:
        outcome = self.schema.outcome
        return (
            f"<Model {method_spec(self.method)}: {outcome.name} is {outcome.event!r}, "
            f"from {len(self.schema.variables):,} variables and {len(self.cohort):,} patients>"
        )

    @property
    def schema(self) -> Schema:
        """The outcome, and the variables with their levels, units and ranges."""
        return self.cohort.schema

    @property
    def notes(self) -> list[str]:
        """Sentences about what fitting did, such as screening the variables."""
        return list(self.predictor.notes)

    @cached_property
    def check(self) -> PatientCheck:
        return PatientCheck(self.schema)

    def explain(
        self, patient: Mapping[str, object], *, accept_extremes: bool = False, ask_next: bool = False
    ) -> Result:
        """One patient's probabilities, with their interval and evidence.

        Args:
            patient: Values by variable. One that is left out, None or NaN is unknown.
            accept_extremes: Score a number far outside the cohort's range, and take a new level as unknown.
            ask_next: Also say how far each unknown variable could move the probability.

        Returns:
            The result, as the HTTP API gives it.

        Raises:
            BadInput: A variable or a value was refused. Its `faults` name each one.

        Example:
            >>> model.explain({"age": 71, "sex": "female"})["probabilities"]
            {'no': 0.82, 'yes': 0.18}
        """
        return self.answer(self.check.check(patient, accept_extremes), ask_next)

    def answer(self, patient: Floats, ask_next: bool = False) -> Result:
        """The result for values that have passed the patient check."""
        result = answer(self.predictor, patient)
        if ask_next:
            result["ask_next"] = questions.ask_next(self.predictor, patient)
        return result

    def score(self, patients: Floats) -> Floats:
        """(patients, classes), for rows of values that have passed the patient check."""
        return score(self.predictor, patients)

    def rules(self) -> list[Rule] | None:
        """Every rule of the model, or None if its method has no fixed set.

        Example:
            >>> bedside.fit(cohort, "rules").rules()[0]["conditions"]
            [{'variable': 'age', 'above': 70.5}]
        """
        return self.predictor.rule_set()


def fit(cohort: Cohort, method: str | Method = DEFAULT_METHOD) -> Model:
    """Fit a model. The same cohort and method always give the same model.

    Args:
        cohort: The past patients, from `bedside.read_cohort`.
        method: As on the command line: `"ensemble"`, or with options, `"blanket:structure=local"`.

    Returns:
        The model.

    Raises:
        BadInput: There is no such method or option.

    Example:
        >>> model = bedside.fit(bedside.read_cohort("ward.csv", outcome="died"))
    """
    chosen = parse_method(method) if isinstance(method, str) else method
    return Model(chosen, cohort, fitting.learn(chosen, cohort))
