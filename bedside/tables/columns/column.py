"""One column of a cohort, as it is being read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from bedside.data import Description, Finding, FindingKind, Floats, Variable, VariableEntry, quote, words_of
from bedside.errors import TooLarge
from bedside.tables import limits
from bedside.tables.decimals import DecimalMarks

# What follows the reason for a guess that the dictionary can overrule.
GIVE_A_KIND = "To use it, give it a kind in the dictionary."
# What follows a sign that a variable may have been recorded afterwards.
UNLESS_KNOWN = "Leave it out unless it is known at the time of asking."


class Setting(NamedTuple):
    """What the rest of the table says about how to read a column."""

    decimals: DecimalMarks
    # With those that have no outcome.
    rows: int
    # Among thousands of genes, some pass for ids or dates by size alone.
    is_omic: bool


@dataclass
class Column:
    name: str
    entry: VariableEntry
    # Numbers, or positions among the levels. In an ignored column, equal cells have equal values.
    values: Floats
    kind: Literal["number", "category", "ignored"] = "ignored"
    missing: int = 0
    # What was taken as missing, and the part of that which a patient's check would not know by itself.
    marks: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    levels: tuple[str, ...] = ()
    aliases: dict[str, str] = field(default_factory=dict)
    exact: bool = False
    range: tuple[float, float] | None = None
    usual: tuple[float, float] | None = None
    has_thousandths: bool = False
    distribution: list[int] | None = None
    unit: str | None = None
    reason: str | None = None
    # What an ignored column stands for in every row, if that is all there is to know: "" for unknown.
    constant: str | None = None
    # What an ignored column would have been as a variable.
    spare: Literal["number", "category"] | None = None
    # An ignored column names a patient, a stay or the like.
    is_id: bool = False
    # An ignored column's values are dates, as days since 1970.
    holds_days: bool = False
    findings: list[Finding] = field(default_factory=list)

    @cached_property
    def words(self) -> str:
        return words_of(self.name)

    def note(self, kind: FindingKind, predicate: str) -> None:
        self.findings.append(
            {"variable": self.name, "kind": kind, "message": f"{quote(self.name)} {predicate}"}
        )

    def ignore(self, reason: str, kind: FindingKind = "ignored") -> None:
        if self.kind != "ignored":
            self.spare = self.kind
        self.kind = "ignored"
        self.reason = reason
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
                f"{quote(self.name)} has more than {limits.MAX_LEVELS} levels, the limit for a category. "
                'Merge some under "levels" in the dictionary.'
            )
            raise TooLarge(message, self.name)
        self.kind = "category"
        self.levels = tuple(levels)

    def as_variable(self) -> Variable:
        """For a column that is a variable or a spare."""
        fields = {name: getattr(self.entry, name) for name in self.entry.model_fields_set & _DESCRIBED}
        fields |= {name: value for name in _READ if (value := getattr(self, name))}
        if self.unit == "%":
            fields["in_percent"] = True
        return Variable(**fields | {"name": self.name, "kind": self.spare or self.kind})


_DESCRIBED = frozenset(Description.model_fields)
_READ = ("levels", "aliases", "exact", "gaps", "range", "usual", "has_thousandths", "unit")
