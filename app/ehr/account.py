"""An answer in sentences, for a card or a RiskAssessment. Nothing here is escaped."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from app.ehr.records import Record
from app.phrases import Event, amount_text
from models.results import Result, Withheld
from models.schema import Schema, Variable
from models.wording import conditions_text, percent_text

_MOST_PUSHES = 3
_MOST_NAMED = 12


@dataclass(frozen=True)
class Account:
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
        low, high = map(percent_text, self.result["interval"])
        return (
            f"Estimated chance of {self.event.phrase}: {percent_text(self.risk)}"
            f" (90% interval {low} to {high})."
            f" Among all past patients it was {percent_text(self.result['base_rate'])}."
        )

    @property
    def evidence(self) -> list[str]:
        sentences = self._best_group()
        pushes = self.result.get("contributions", {})
        for verb, sign in ("Raised", 1), ("Lowered", -1):
            if titles := self._strongest({name: sign * push for name, push in pushes.items()}):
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
            value = found.value if isinstance(found.value, str) else _rounded(found.value)
            remarks = [
                found.date if found.source else "not among the diagnoses",
                "outside the range of past patients" if name in extremes else None,
            ]
            aside = f" ({'; '.join(filter(None, remarks))})" if any(remarks) else ""
            lines.append(f"{variable.title}: {amount_text(value, variable.unit)}{aside}")
        return lines

    @property
    def gaps(self) -> list[str]:
        lines = gaps_in(self.record, self.schema)
        if unbound := [variable.title for variable in self.schema.variables if not variable.fhir]:
            lines.append(f"Not read from the record: {_some(unbound)}")
        return lines

    def _best_group(self) -> list[str]:
        """The first path or rule that this patient is known to meet."""
        for evidence in (*self.result.get("paths", ()), *self.result.get("rules", ())):
            if "withheld" in evidence:
                reason = cast(Withheld, evidence)["reason"]
                return [f"The description of similar past patients is withheld. {reason}"]
            tests, counts = evidence["conditions"], evidence["counts"]
            if tests and all("missing" in test or test["variable"] in self.record.found for test in tests):
                findings, events = (
                    conditions_text(tests, self.schema, "; "),
                    counts.get(self.result["event"], 0),
                )
                group = f"{sum(counts.values()):,} similar past patients ({findings})"
                return [f"Of {group}, {events:,} {self.event.happened}."]
        return []

    def _strongest(self, strengths: dict[str, float]) -> str:
        names = [name for name in self.record.found if strengths.get(name, 0) > 0]
        names.sort(key=strengths.__getitem__, reverse=True)
        return "; ".join(self._variable(name).title for name in names[:_MOST_PUSHES])

    def _variable(self, name: str) -> Variable:
        return self.schema.variables[self.schema.columns[name]]


def gaps_in(record: Record, schema: Schema) -> list[str]:
    return [
        f"{schema.variables[schema.columns[name]].title}: {unknown.reason}"
        for name, unknown in record.unknown.items()
    ]


def _rounded(value: float) -> float:
    """A converted value has more digits than were measured."""
    return round(value, 2) if abs(value) >= 1 else float(f"{value:.3g}")


def _some(titles: Sequence[str]) -> str:
    more = len(titles) - _MOST_NAMED
    return "; ".join(titles[:_MOST_NAMED]) + (f"; and {more:,} more" if more > 0 else "")
