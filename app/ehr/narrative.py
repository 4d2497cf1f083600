"""An answer in sentences, for a card or a RiskAssessment. Nothing here is escaped."""

from dataclasses import dataclass
from typing import cast

from app.ehr.reading.records import Record
from app.phrases import Event, blanks_text, estimate_text, group_text, recorded_text, some
from bedside.results import Result, Withheld
from bedside.schema import Schema, Variable

_MOST_CONTRIBUTIONS = 3


@dataclass(frozen=True)
class Narrative:
    schema: Schema
    record: Record
    result: Result

    @property
    def event(self) -> Event:
        return Event.of(self.schema.outcome)

    @property
    def risk(self) -> float:
        return self.result["probabilities"][self.result["event"]]

    @property
    def estimate(self) -> str:
        return estimate_text(self.result, self.schema)

    @property
    def evidence(self) -> list[str]:
        sentences = self._best_group()
        contributions = self.result.get("contributions", {})
        for verb, sign in ("Raised", 1), ("Lowered", -1):
            if titles := self._strongest({name: sign * share for name, share in contributions.items()}):
                sentences.append(f"{verb} by: {titles}.")
        if not sentences and (titles := self._strongest(self.result.get("importance", {}))):
            sentences.append(f"Most informative: {titles}.")
        return sentences

    @property
    def inputs(self) -> list[str]:
        extremes = {given["variable"] for given in self.result["inputs"] if given["status"] == "extreme"}
        lines = []
        for name, found in self.record.found.items():
            variable = self._variable(name)
            remarks = [
                found.date if found.source else absence_text(variable),
                "outside the range of past patients" if name in extremes else None,
            ]
            aside = f" ({'; '.join(filter(None, remarks))})" if any(remarks) else ""
            lines.append(f"{variable.title}: {recorded_text(found.value, variable.unit)}{aside}")
        return lines

    @property
    def gaps(self) -> list[str]:
        lines = gaps_in(self.record, self.schema)
        if unbound := [variable.title for variable in self.schema.variables if not variable.fhir]:
            lines.append(f"Not read from the record: {some(unbound)}")
        if blanks := blanks_text(self.schema, self.record.found):
            lines.append(blanks)
        return lines + self.record.remarks

    def _best_group(self) -> list[str]:
        """The first path or rule that this patient is known to meet."""
        for evidence in (*self.result.get("paths", ()), *self.result.get("rules", ())):
            if "withheld" in evidence:
                reason = cast(Withheld, evidence)["reason"]
                return [f"The description of similar past patients is withheld. {reason}"]
            tests = evidence["conditions"]
            if tests and all("missing" in test or test["variable"] in self.record.found for test in tests):
                return [group_text(evidence, self.schema)]
        return []

    def _strongest(self, strengths: dict[str, float]) -> str:
        names = [name for name in self.record.found if strengths.get(name, 0) > 0]
        names.sort(key=strengths.__getitem__, reverse=True)
        return "; ".join(self._variable(name).title for name in names[:_MOST_CONTRIBUTIONS])

    def _variable(self, name: str) -> Variable:
        return self.schema.variables[self.schema.columns[name]]


def absence_text(variable: Variable) -> str:
    return "not among the " + ("medications" if variable.fhir and variable.fhir.medication else "diagnoses")


def gaps_in(record: Record, schema: Schema) -> list[str]:
    return [
        f"{schema.variables[schema.columns[name]].title}: {unknown.reason}"
        for name, unknown in record.unknown.items()
    ]
