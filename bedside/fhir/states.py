"""The variables that a record gives as a state: age, sex, a diagnosis, a drug that is taken."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property

from bedside.data import BoundVariable
from bedside.fhir.bundles import Entry
from bedside.fhir.conditions import diagnoses, find_condition
from bedside.fhir.coverage import CONDITIONS, MEDICATIONS
from bedside.fhir.demographics import read_demographic
from bedside.fhir.findings import Finding, Found, Unknown
from bedside.fhir.lists import HIDDEN_ENTRY, UNKNOWN_SYSTEMS, Item, can_be_matched
from bedside.fhir.medications import current_medications, find_medication
from bedside.fhir.times import AsOf


class States:
    """One patient at one time. `lists` has their entries under the names that `LISTS` gives."""

    def __init__(self, patient: Entry | None, lists: Mapping[str, Sequence[Item]], as_of: AsOf) -> None:
        self._patient = patient
        self._lists = lists
        self._as_of = as_of

    @cached_property
    def _diagnoses(self) -> list[Item]:
        return diagnoses(self._lists.get("Condition", ()), self._as_of)

    @cached_property
    def _medications(self) -> list[Item]:
        return current_medications(self._lists.get("MedicationRequest", ()), self._as_of)

    def list_for(self, bound: BoundVariable) -> list[Item]:
        if bound.binding.patient:
            return []
        return self._diagnoses if bound.binding.condition else self._medications

    def read(self, bound: BoundVariable, why_not_whole: Callable[[Collection[str]], str | None]) -> Finding:
        """A variable's value. `why_not_whole` says why a list of some types of resource may lack entries."""
        if bound.binding.patient:
            return read_demographic(bound, self._patient, self._as_of)
        items = self.list_for(bound)
        find = find_condition if bound.binding.condition else find_medication
        if finding := find(bound, items, self._as_of):
            return finding
        if reason := why_not_whole(CONDITIONS if bound.binding.condition else MEDICATIONS):
            return Unknown(reason)
        if any(item.is_hidden for item in items):
            return Unknown(f"not found, but {HIDDEN_ENTRY}")
        return (
            Found(bound.levels["absent"]) if can_be_matched(bound.codes, items) else Unknown(UNKNOWN_SYSTEMS)
        )
