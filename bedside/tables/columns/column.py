"""One column of a cohort, as it is being read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from bedside.arrays import Floats
from bedside.dictionary import VariableEntry
from bedside.errors import TooLarge
from bedside.messages import quote
from bedside.tables import limits
from bedside.tables.report import Finding, FindingKind


@dataclass
class Column:
    name: str
    entry: VariableEntry
    # Numbers, or positions among the levels. In an ignored column, equal cells have equal values.
    values: Floats
    kind: Literal["number", "category", "ignored"] = "ignored"
    missing: int = 0
    marks: list[str] = field(default_factory=list)
    levels: tuple[str, ...] = ()
    range: tuple[float, float] | None = None
    usual: tuple[float, float] | None = None
    unit: str | None = None
    reason: str | None = None
    # What an ignored column stands for in every row, if that is all there is to know: "" for unknown.
    constant: str | None = None
    # What an ignored column would have been as a variable.
    spare: Literal["number", "category"] | None = None
    is_id: bool = False
    findings: list[Finding] = field(default_factory=list)

    def note(self, kind: FindingKind, predicate: str) -> None:
        self.findings.append(
            {"variable": self.name, "kind": kind, "message": f"{quote(self.name)} {predicate}"}
        )

    def ignore(self, reason: str, kind: FindingKind = "ignored") -> None:
        if self.kind != "ignored":
            self.spare = self.kind
        self.kind, self.reason = "ignored", reason
        self.findings.clear()
        if self.entry.kind != "ignored":
            self.note(kind, f"is left out. {reason}")

    def ignore_if_constant(self, distinct: int, only: str) -> bool:
        """`only` is the column's value if it has just one, or else ""."""
        if distinct == 0 or (distinct == 1 and not self.missing):
            self.ignore("It is constant." if distinct else "It has no values.")
            self.constant = only
        elif distinct == 1 and not (self.entry.blank_is_finding or self.entry.kind):
            self.ignore("It is constant. If a blank means something, set blank_is_finding in the dictionary.")
        return self.reason is not None

    def set_levels(self, levels: Sequence[str], count: int) -> None:
        if count > limits.MAX_LEVELS:
            message = (
                f"{quote(self.name)} has more than {limits.MAX_LEVELS} levels, the limit for a category."
            )
            raise TooLarge(message, self.name)
        self.kind, self.levels = "category", tuple(levels)
