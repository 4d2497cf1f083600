"""The cohort report: how a table was read, and what in it deserves a second look."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import Literal, NotRequired

from pydantic import JsonValue
from typing_extensions import TypedDict

from bedside.data.schema import EventBasis
from bedside.data.text import listing
from bedside.errors import BadInput

FindingKind = Literal[
    "layout",
    "no_outcome",
    "event",
    "rare_class",
    "few_events",
    "repeated_rows",
    "ignored",
    "leak",
    "near_copy",
    "strong_variable",
    "telling_blanks",
    "follow_up",
    "spike",
    "codes",
    "bounds",
    "stray_text",
    "outside_limits",
    "ambiguous_number",
    "spellings",
    "similar_levels",
    "mostly_missing",
    "binding",
    "group",
    "few_followed",
    "implausible",
    "row_number",
    "fractions",
    "older_version",
    "no_events",
    "direction",
    "unused_missing",
    "drafted",
    "ready_made",
    "definition",
    "left_out",
]

# An omic table could have thousands of findings of one kind.
_MAX_OF_A_KIND = 10
# The questions and findings on whether a column is known at the moment of prediction.
LEAK_KINDS = ("variable", "leak", "near_copy", "strong_variable", "telling_blanks")


class Finding(TypedDict):
    variable: str | None
    kind: FindingKind
    message: str


class Choice(TypedDict):
    """One answer to a question."""

    label: str
    states: dict[str, JsonValue]
    """What to state: a JSON merge patch (RFC 7396) on the upload's choices and its `dictionary`."""


class Question(TypedDict):
    """Something that is still unsettled about how the table was read."""

    kind: str
    variable: NotRequired[str]
    message: str
    """What was assumed, and what to state."""
    summary: NotRequired[str]
    """The message without how to write the answer in a dictionary, for showing beside the choices."""
    choices: NotRequired[list[Choice]]
    """The first is what was assumed."""


class AnsweredQuestion(TypedDict):
    """A question about an earlier version of a stored cohort, and the place of the choice that was made."""

    question: Question
    choice: int
    undo: dict[str, JsonValue]
    """The merge patch that takes the answer back."""


class Unsettled(BadInput):
    """A refusal that a statement would lift. Nothing was assumed, so no choice comes first."""

    def __init__(self, question: Question, field: str | None = None) -> None:
        super().__init__(question["message"], field)
        self.question = question

    def __reduce__(self) -> tuple[type["Unsettled"], tuple[Question, str | None]]:
        return Unsettled, (self.question, self.faults[0].field)


class Exclusions(TypedDict):
    """The rows that were left out, each under the first of these causes that it has."""

    no_moment: int
    """No subject, no time of prediction, or a stay that starts after it."""
    not_eligible: int
    eligibility_unknown: int
    required_lacking: int
    no_outcome: int


class ComputedReport(TypedDict):
    """A variable that events or a formula gave."""

    definition: dict[str, JsonValue]
    """Its `codes`, `take` and `within`, or its `formula`, as a dictionary would give them."""
    known: int
    """The rows that have a value."""
    dropped: int
    """The events that failed its limits or could not be converted, over all the file's rows."""


class VariableReport(TypedDict):
    name: str
    kind: Literal["number", "category", "ignored"]
    missing: int
    """How many cells are unknown."""
    missing_marks: NotRequired[list[str]]
    """What was taken as missing, besides blanks."""
    levels: NotRequired[list[str]]
    exact: NotRequired[bool]
    """The levels are codes, in which case and leading zeros count."""
    pooled: NotRequired[dict[str, str]]
    """The `levels` that Bedside chose for a column of too many codes, as a dictionary would give them."""
    range: NotRequired[list[float]]
    label: NotRequired[str]
    unit: NotRequired[str]
    reason: NotRequired[str]
    """Why the column is ignored."""
    computed: NotRequired[ComputedReport]


class HorizonReport(TypedDict):
    horizon: float
    followed: int
    """Patients still followed at the horizon, with no earlier event."""
    lost: int
    """Patients censored before it."""
    probabilities: dict[str, float]
    """Aalen-Johansen estimates."""


class IncidenceCurve(TypedDict):
    times: list[float]
    risks: dict[str, list[float]]
    """Each event's risk by those times."""
    followed: list[int]


class FollowUpReport(TypedDict):
    time: str
    time_unit: NotRequired[str]
    censored: str
    censored_rows: int
    median: float | None
    """The time by which half of the patients would have been censored, had none had an event."""
    longest: float
    horizons: list[HorizonReport]
    curve: IncidenceCurve


class CohortReport(TypedDict):
    rows: int
    patients: NotRequired[int]
    """Fewer than `rows` where a patient has several. Older reports lack it."""
    rows_left_out: int
    """Rows with no outcome, or no time. They are not among `rows`."""
    left_out: NotRequired[Exclusions]
    """All that were left out, by cause, if the cohort has events, formulas or rules."""
    outcome: str
    outcome_label: NotRequired[str]
    classes: dict[str, int]
    event: str
    group: str | None
    """The column whose rows stay together in every fold."""
    event_basis: NotRequired[EventBasis]
    follow_up: NotRequired[FollowUpReport]
    minimum_patients: NotRequired[int]
    """Riley's minimum for a model of these variables."""
    read_as: dict[str, str | int]
    """The sheet, separator, encoding and header row in use, whether stated or guessed."""
    distributions: dict[str, list[int]]
    """By variable: the rows at each level, or in equal parts of the range."""
    missing_marks: list[str]
    variables: list[VariableReport]
    findings: list[Finding]
    questions: list[Question]
    answered: NotRequired[list[AnsweredQuestion]]


def limit_findings(findings: Iterable[Finding]) -> list[Finding]:
    """The first findings of each kind, with the rest of that kind summed up in one."""
    kept: list[Finding] = []
    seen: Counter[FindingKind] = Counter()
    rest: dict[FindingKind, list[str]] = {}
    for finding in findings:
        seen[finding["kind"]] += 1
        if seen[finding["kind"]] <= _MAX_OF_A_KIND or finding["variable"] is None:
            kept.append(finding)
        else:
            rest.setdefault(finding["kind"], []).append(finding["variable"])
    for kind, names in rest.items():
        message = f"The same kind of finding ({kind.replace('_', ' ')}) holds for {listing(names)}."
        kept.append({"variable": None, "kind": kind, "message": message})
    order = {kind: place for place, kind in enumerate(seen)}
    return sorted(kept, key=lambda finding: order[finding["kind"]])


def open_questions(
    report: CohortReport | None,
    group: str | None = None,
    no_group: bool = False,
    scores: Collection[str] = (),
) -> list[Question]:
    """The report's questions, less those answered by stating `group` or `no_group`, or by naming `scores`."""
    if report is None:
        return []
    is_id = any(each["name"] == group and each["kind"] == "ignored" for each in report["variables"])
    return [
        each
        for each in report.get("questions", [])
        if not (each["kind"] == "id" and is_id and each.get("variable") == group)
        and not (each["kind"] == "no_id" and (group or no_group))
        and not (each["kind"] in LEAK_KINDS and each.get("variable") in scores)
    ]


def unasked_findings(report: CohortReport) -> list[Finding]:
    """The findings that no open question repeats."""
    asked = {(each.get("variable"), each["kind"]) for each in open_questions(report)}
    asked |= {(variable, "ignored") for variable, kind in asked if kind in ("id", "variable")}
    return [each for each in report["findings"] if (each["variable"], each["kind"]) not in asked]
