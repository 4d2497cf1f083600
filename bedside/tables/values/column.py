"""One column of a table, once its cells have been read."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from bedside.data import (
    Description,
    Finding,
    FindingKind,
    Flags,
    Floats,
    Variable,
    VariableEntry,
    pattern_for,
    plain_words,
    quote,
    with_default_look_back,
)
from bedside.errors import TooLarge
from bedside.tables import limits
from bedside.tables.decimals import DecimalMarks
from bedside.tables.lexicon import Text

_DESCRIBED = frozenset(Description.model_fields)
_READ = ("levels", "aliases", "exact", "gaps", "range", "usual", "has_thousandths", "has_zeros", "unit")


class Setting(NamedTuple):
    """What the rest of the table says about how to read a column."""

    decimals: DecimalMarks
    # Among thousands of genes, some pass for ids or dates by size alone.
    is_omic: bool


@dataclass
class Draft:
    """A column while one reader is at work on it: how to read it, and what has been noticed so far."""

    name: str
    entry: VariableEntry
    # The room for its values.
    values: Floats
    exact: bool = False
    unit: str | None = None
    marks: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    def note(self, kind: FindingKind, predicate: str) -> None:
        self.findings.append(finding(self.name, kind, predicate))


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    # What the dictionary and the file say of it.
    entry: VariableEntry
    # Numbers, positions among the levels, or days since 1970. Equal cells have equal values.
    values: Floats
    # `text` has too many values for a category. `date` is one that could not be turned into days, too.
    form: Literal["number", "category", "date", "text", "constant"]
    missing: int
    distinct: int
    # What was taken as missing, and the part of that which a patient's check would not know by itself.
    marks: tuple[str, ...] = ()
    gaps: tuple[str, ...] = ()
    unit: str | None = None
    findings: tuple[Finding, ...] = ()
    distribution: list[int] | None = None

    # Of a number.
    range: tuple[float, float] | None = None
    usual: tuple[float, float] | None = None
    median: float = 0
    is_whole: bool = False
    has_thousandths: bool = False
    has_zeros: bool = False
    # The rows whose cell was a lower bound, such as `>730`.
    lower_bounds: Flags | None = None

    # Of a category, of text or of a constant.
    levels: tuple[str, ...] = ()
    aliases: dict[str, str] = field(default_factory=dict)
    exact: bool = False
    # Some of its distinct texts, if it has words.
    examples: tuple[str, ...] = ()
    # Kept for text alone, which a plan may read again.
    cells: Text | None = None

    holds_days: bool = False
    # Events or a formula gave it, and its definition says what it is: no id, date or code.
    is_computed: bool = False

    @property
    def known(self) -> int:
        return len(self.values) - self.missing

    @property
    def is_stated_predictor(self) -> bool:
        """Whether the dictionary says, for sure, that it predicts. A constant never can."""
        return self.entry.kind not in (None, "ignored") and not self.entry.unsure and self.form != "constant"

    @cached_property
    def words(self) -> tuple[str, ...]:
        """The words of its name, and of any label."""
        return tuple(map(plain_words, filter(None, (self.name, self.entry.label)))) or ("",)

    def is_named(self, meaning: str) -> bool:
        """Whether its name or its label has this meaning in the table of words."""
        return any(map(pattern_for(meaning).fullmatch, self.words))


def variable_of(column: Column) -> Variable:
    """The variable of a column of numbers or levels."""
    fields = {name: getattr(column.entry, name) for name in column.entry.model_fields_set & _DESCRIBED}
    fields |= {name: value for name in _READ if (value := getattr(column, name))}
    if column.unit == "%":
        fields["in_percent"] = True
    return with_default_look_back(Variable(**fields | {"name": column.name, "kind": column.form}))


def finding(name: str, kind: FindingKind, predicate: str) -> Finding:
    return {"variable": name, "kind": kind, "message": f"{quote(name)} {predicate}"}


def too_many_levels(name: str) -> TooLarge:
    return TooLarge(
        f"{quote(name)} has more than {limits.MAX_LEVELS} levels, the limit for a category. "
        'Merge some under "levels" in the dictionary.',
        name,
    )
