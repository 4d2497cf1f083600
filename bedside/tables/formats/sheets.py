"""What a worksheet shows beyond its cells' values, which are all that the fast reader gives."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol


class Area(NamedTuple):
    rows: range
    columns: range


@dataclass
class Appearance:
    """Rows and columns count from 0."""

    # By column, then row: cells that show other text than their value, such as 65% for 0.65.
    shown: defaultdict[int, dict[int, str]] = field(default_factory=lambda: defaultdict(dict))
    merged: list[Area] = field(default_factory=list)
    # By column: the rows of formulas that were saved without their results.
    uncomputed: defaultdict[int, list[int]] = field(default_factory=lambda: defaultdict(list))
    # The reader rounds a number to nine decimal places when it gives it as text.
    has_long_numbers: bool = True


class Book(Protocol):
    # The visible sheets' names, and the hidden ones'.
    visible: list[str]
    hidden: list[str]

    def sheet(self, name: str) -> tuple[bytes, Appearance]:
        """The workbook as the fast reader can take it, and how this sheet of it looks."""
