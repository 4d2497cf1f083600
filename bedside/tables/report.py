"""The cohort report: how a table was read, and what in it deserves a second look."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal, NotRequired

from typing_extensions import TypedDict

from bedside.messages import listing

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
]

# An omic table could have thousands of findings of one kind.
_MOST_OF_A_KIND = 10


class Finding(TypedDict):
    variable: str | None
    kind: FindingKind
    message: str


class VariableReport(TypedDict):
    name: str
    kind: Literal["number", "category", "ignored"]
    missing: int
    """How many cells are unknown."""
    missing_marks: NotRequired[list[str]]
    """What was taken as missing, besides blanks."""
    levels: NotRequired[list[str]]
    range: NotRequired[list[float]]
    label: NotRequired[str]
    unit: NotRequired[str]
    reason: NotRequired[str]
    """Why the column is ignored."""


class CohortReport(TypedDict):
    rows: int
    rows_left_out: int
    """Rows with no outcome. They are not among `rows`."""
    outcome: str
    outcome_label: NotRequired[str]
    classes: dict[str, int]
    event: str
    group: NotRequired[str | None]
    """The column whose rows stay together in every fold."""
    missing_marks: list[str]
    variables: list[VariableReport]
    findings: list[Finding]


def shorten(findings: Iterable[Finding]) -> list[Finding]:
    """Keep the first findings of each kind, and sum up the rest of that kind in one."""
    kept: list[Finding] = []
    seen: Counter[FindingKind] = Counter()
    rest: dict[FindingKind, list[str]] = {}
    for finding in findings:
        seen[finding["kind"]] += 1
        if seen[finding["kind"]] <= _MOST_OF_A_KIND or finding["variable"] is None:
            kept.append(finding)
        else:
            rest.setdefault(finding["kind"], []).append(finding["variable"])
    for kind, names in rest.items():
        message = f"The same kind of finding ({kind.replace('_', ' ')}) holds for {listing(names)}."
        kept.append({"variable": None, "kind": kind, "message": message})
    order = {kind: place for place, kind in enumerate(seen)}
    return sorted(kept, key=lambda finding: order[finding["kind"]])
