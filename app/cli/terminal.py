"""Writing for a person at a terminal. Users' text is only ever text: never markup, never an escape code."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from rich import box
from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    ProgressColumn,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
)
from rich.table import Table
from rich.text import Text

Step = TypeVar("Step")

_WIDTH_IN_A_FILE = 120
# Control codes, and the marks that reorder text.
_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def notice(text: str) -> None:
    print(printable(text), file=sys.stderr)


def with_progress(
    steps: Iterable[Step], total: int, description: str, prints_meanwhile: bool = False
) -> Iterator[Step]:
    """Show a bar on standard error, if that is a terminal and no results are scrolling past on it."""
    with _bar(description, MofNCompleteColumn(), prints_meanwhile and sys.stdout.isatty()) as progress:
        bar = progress.add_task(description, total=total)
        for step in steps:
            progress.update(bar, advance=1, refresh=True)
            yield step


@contextmanager
def events_progress() -> Iterator[Callable[[float], None]]:
    """A function to tell the share of the events read. A file that is read in one part shows no bar."""
    progress = _bar("Reading events", TaskProgressColumn(), is_hidden=False)
    bar = progress.add_task("", total=1)

    def show(share: float) -> None:
        if share < 1:
            progress.start()
        progress.update(bar, completed=share, refresh=True)

    try:
        yield show
    finally:
        if progress.live.is_started:
            progress.stop()


def _bar(description: str, amount: ProgressColumn, is_hidden: bool) -> Progress:
    # No refreshing thread, since the steps may fork; and standard output stays where the user sent it.
    return Progress(
        TextColumn(description),
        BarColumn(),
        amount,
        TimeElapsedColumn(),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
        disable=is_hidden or not sys.stderr.isatty(),
    )


class Page:
    """Standard output, as headings, sentences and tables."""

    def __init__(self) -> None:
        self._console = Console(width=None if sys.stdout.isatty() else _WIDTH_IN_A_FILE)
        self._is_empty = True

    @property
    def width(self) -> int:
        return self._console.width

    def heading(self, text: str) -> None:
        if not self._is_empty:
            self._console.line()
        self.line(text, style="bold")

    def line(self, text: str, indent: int = 0, style: str = "") -> None:
        self._wrap(text, " " * indent, style)

    def bullet(self, text: str, indent: int = 2) -> None:
        self._wrap(text, " " * indent + "- ", "")

    def _wrap(self, text: str, lead: str, style: str) -> None:
        self._is_empty = False
        for line in Text(printable(text), style=style).wrap(self._console, self.width - len(lead)):
            line.rstrip()
            self._console.print(Text(lead) + line)
            lead = " " * len(lead)

    def table(self, header: Sequence[str], rows: Iterable[Sequence[str]], align: str = "") -> None:
        """`align` has < or > for each column. Columns past its end hold figures, and go right."""
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="")
        for place, title in enumerate(header):
            is_text = align[place : place + 1] == "<"
            table.add_column(Text(printable(title)), justify="left" if is_text else "right", overflow="fold")
        for row in rows:
            table.add_row(*(Text(printable(cell)) for cell in row))
        for line in self._console.render_lines(table, self._console.options.update_width(self.width - 2)):
            print("  " + "".join(segment.text for segment in line).rstrip())
