"""A stored result, arranged for a clinician to read."""

from functools import cached_property
from itertools import islice
from typing import NamedTuple, cast

from app.phrases import (
    CAUTION,
    Event,
    amount_text,
    blanks_text,
    estimate_text,
    group_text,
    moment_text,
    recorded_text,
)
from app.web.charts.blanket import Graph, draw_blanket
from bedside.results import Condition, Input, Path, Question, Result, Rule, Withheld
from bedside.schema import Outcome, Schema, Variable
from bedside.wording import condition_text, percent_text
from models.prediction import Prediction

_MOST_RULES = 4
_MOST_EFFECTS = 10
_MOST_QUESTIONS = 5
_MOST_INPUTS = 100
_MOST_UNKNOWN = 30
# A smaller swing would be printed as no change.
_LEAST_SWING = 0.01
_STATUS_ORDER = {"extreme": 0, "used": 1, "unused": 2}


class Finding(NamedTuple):
    text: str
    # A rule may test a variable that nobody entered.
    is_open: bool


class Group(NamedTuple):
    """The past patients who meet a path or a rule."""

    findings: list[Finding]
    counts: dict[str, int]
    patients: int
    events: int
    rule: Rule | None

    @property
    def is_open(self) -> bool:
        return any(finding.is_open for finding in self.findings)


class Entry(NamedTuple):
    variable: Variable
    value: str
    status: str
    # When an EHR recorded it.
    date: str | None


class Effect(NamedTuple):
    entry: Entry
    # From -1 to 1, against the largest.
    share: float


class Answer:
    def __init__(self, prediction: Prediction, schema: Schema | None) -> None:
        """With no schema, as where format 1 deleted the model, variables keep their column names."""
        assert prediction.result is not None
        self.prediction, self.result = prediction, prediction.result
        self.schema = schema or _bare_schema(self.result)
        self.event = Event.of(self.schema.outcome)
        self.risk = self.result["probabilities"][self.result["event"]]

    def variable(self, name: str) -> Variable:
        return self.schema.variables[self.schema.columns[name]]

    @cached_property
    def classes(self) -> list[tuple[str, float]]:
        """The likeliest first, and only when there are more than two."""
        ranked = sorted(self.result["probabilities"].items(), key=lambda pair: -pair[1])
        return ranked if len(ranked) > 2 else []

    @cached_property
    def known(self) -> dict[str, Input]:
        """What deserves most attention comes first."""
        given = [entry for entry in self.result["inputs"] if "value" in entry]
        given.sort(key=lambda entry: _STATUS_ORDER[entry["status"]])
        return {entry["variable"]: entry for entry in given}

    @cached_property
    def entries(self) -> list[Entry]:
        return [self._entry(name) for name in islice(self.known, _MOST_INPUTS)]

    @property
    def extremes(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.status == "extreme"]

    @cached_property
    def unknown_text(self) -> str:
        titles = [variable.title for variable in self.schema.variables if variable.name not in self.known]
        return f"{len(titles):,} variables" if len(titles) > _MOST_UNKNOWN else "; ".join(titles)

    @cached_property
    def blanks_text(self) -> str:
        return blanks_text(self.schema, self.known)

    @cached_property
    def paths(self) -> list[Group | Withheld]:
        return [self._group(path) for path in self.result.get("paths", [])]

    @cached_property
    def rules(self) -> list[Group | Withheld]:
        return [self._group(rule) for rule in self.result.get("rules", [])[:_MOST_RULES]]

    @cached_property
    def effects(self) -> list[Effect]:
        pushes = sorted(self.result.get("contributions", {}).items(), key=lambda pair: -abs(pair[1]))
        shown = [(name, push) for name, push in pushes if push and name in self.known][:_MOST_EFFECTS]
        effects = [Effect(self._entry(name), push / abs(shown[0][1])) for name, push in shown]
        return sorted(effects, key=lambda effect: -effect.share)

    @cached_property
    def questions(self) -> list[Question]:
        largest = self.result.get("ask_next", [])[:_MOST_QUESTIONS]
        return [question for question in largest if question["swing"] >= _LEAST_SWING]

    @cached_property
    def graph(self) -> Graph | None:
        blankets = self.result.get("blankets")
        if not blankets:
            return None
        # In a large cohort nearly every importance is 1, so a contribution says more of what to draw.
        weights = self.result.get("contributions") or self.result.get("importance", {})
        return draw_blanket(blankets[0], self.schema, self._value, weights)

    @property
    def version(self) -> str:
        asked = self.prediction
        model = f"model {asked.model}"
        return f"{asked.service}, version {asked.version} ({model})" if asked.service else model

    @property
    def summary(self) -> str:
        """For the patient's notes."""
        lines = [estimate_text(self.result, self.schema)]
        if self.classes:
            lines.append(
                f"All outcomes: {'; '.join(f'“{name}” {percent_text(p)}' for name, p in self.classes)}."
            )
        given = [
            f"{entry.variable.title}: {entry.value}" + (f" ({entry.date})" if entry.date else "")
            for entry in self.entries
        ]
        if unlisted := len(self.known) - len(given):
            given.append(f"{unlisted:,} more")
        lines.append(f"Entered: {'; '.join(given) or 'nothing'}.")
        if self.extremes:
            titles = "; ".join(entry.variable.title for entry in self.extremes)
            lines.append(f"Outside the range of past patients: {titles}.")
        if self.unknown_text:
            lines.append(f"Not known: {self.unknown_text}.")
        if self.blanks_text:
            lines.append(f"{self.blanks_text}.")
        for path in self.result.get("paths", [])[:1]:
            if path.get("conditions"):
                lines.append(group_text(cast(Path, path), self.schema))
        asked = self.prediction
        stamp = f"Bedside: {self.version}. Answer {asked.id}, {moment_text(asked.created_at)}."
        return "\n".join([*lines, CAUTION, stamp])

    def _value(self, name: str) -> str | None:
        return self._entry(name).value if name in self.known else None

    def _entry(self, name: str) -> Entry:
        variable, given = self.variable(name), self.known[name]
        dates = self.prediction.chart.dates if self.prediction.chart else None
        value = (amount_text if dates is None else recorded_text)(given["value"], variable.unit)
        return Entry(variable, value, given["status"], (dates or {}).get(name))

    def _group(self, evidence: Path | Withheld) -> Group | Withheld:
        if "withheld" in evidence:
            return cast(Withheld, evidence)
        counts = evidence["counts"]
        return Group(
            [self._finding(condition) for condition in evidence["conditions"]],
            counts,
            sum(counts.values()),
            counts.get(self.result["event"], 0),
            cast(Rule, evidence) if "predicts" in evidence else None,
        )

    def _finding(self, condition: Condition) -> Finding:
        is_open = condition["variable"] not in self.known and not condition.get("missing")
        return Finding(condition_text(condition, self.schema), is_open)


def _bare_schema(result: Result) -> Schema:
    names = dict.fromkeys(entry["variable"] for entry in result["inputs"])
    families = (blanket["parents"] for blanket in result.get("blankets", [])[:1])
    nodes = (node for parents in families for child in parents for node in (child, *parents[child]))
    outcome = Outcome(
        name=next((node for node in nodes if node not in names), "outcome"),
        classes=tuple(result["probabilities"]),
        event=result["event"],
    )
    return Schema(outcome=outcome, variables=tuple(Variable(name=name, kind="category") for name in names))
