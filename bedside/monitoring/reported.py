"""Outcomes as they are reported, by call or by file, and their check against a model's outcome."""

import re
from collections.abc import Callable, Iterator
from datetime import date, datetime, time, timedelta
from functools import cache
from math import inf, isnan
from pathlib import Path
from typing import NamedTuple, TypeVar

import polars as pl

from bedside.data import (
    BOOLEAN_WORDS,
    EVENT_FREE,
    MISSING_MARKS,
    LevelLookup,
    NameLookup,
    Outcome,
    TimedOutcome,
    clean_text,
    fold_case,
    level_key,
    listing,
    number_text,
    parse_number,
    quote,
)
from bedside.errors import BadInput, Fault
from bedside.monitoring.episodes import follow_up_until
from bedside.tables import ReadingOptions, are_written_dates, read_table, written_days

Read = TypeVar("Read")

COLUMNS = ("reference", "prediction", "outcome", "at", "time", "treated")
MAX_FAULTS = 20
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d{8}")
_CLOCK = re.compile(
    r"(?<!\d)(?P<hour>\d\d?)(?P<rest>:\d\d(:[\d.]+)?) ?((?P<half>[ap])m)?(?P<zone>.*)", re.IGNORECASE
)
_FLAGS = BOOLEAN_WORDS | {"1": True, "0": False}


class Reported(NamedTuple):
    """One patient's outcome. It names a reference or a prediction."""

    # Where a fault in it is to be found: "outcomes.3" in a call, "row 4" in a file.
    place: str
    reference: str | None
    prediction: str | None
    outcome: str
    # When it happened or was last checked, in seconds since 1970.
    at: float | None = None
    # The follow-up since the prediction, in the model's unit.
    time: float | None = None
    treated: bool = False

    def fault(self, field: str, message: str) -> Fault:
        is_row = self.place.startswith("row")
        name = f"{self.place}.{field}" if self.place and not is_row else field
        return Fault(name, f"In {self.place}, {message}" if self.place else message[0].upper() + message[1:])


def read_moment(text: str) -> float:
    """The last instant that an ISO date or time can mean. With no zone it is local. Raises ValueError."""
    try:
        moment = datetime.fromisoformat(text.strip())
        # A prediction made earlier on the same day, or in the same second, came before the outcome.
        if ":" not in text and "T" not in text:
            moment = datetime.combine(moment.date(), time.max)
        return moment.replace(microsecond=moment.microsecond or time.max.microsecond).timestamp()
    except (ValueError, OverflowError):
        raise ValueError("should be a date such as 2031-03-28, or a time such as 2031-03-28T14:05Z") from None


class OutcomeCheck:
    """Reads reported outcomes in one model's terms."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome
        self._find = cache(LevelLookup.of(outcome).find)
        self._missing = {level_key(mark) for mark in outcome.missing}

    def is_unknown(self, text: str) -> bool:
        return self._find(text) is None and (
            fold_case(text) in MISSING_MARKS or level_key(text) in self._missing
        )

    def status(self, reported: Reported) -> str | Fault:
        outcome = self.outcome
        if (place := self._find(reported.outcome)) is not None:
            return outcome.statuses[place]
        if isinstance(outcome, TimedOutcome) and reported.outcome == EVENT_FREE:
            return outcome.censored
        message = f"there is no outcome {quote(reported.outcome)}. Use one of {listing(outcome.statuses)}."
        return reported.fault("outcome", message)

    def follow_up(self, reported: Reported, asked_at: float) -> float | Fault | None:
        """None unless the outcome is timed."""
        unit = self.outcome.time_unit
        if not isinstance(self.outcome, TimedOutcome):
            return None
        if reported.time is not None:
            return reported.time
        if reported.at is not None and unit:
            return follow_up_until(self.outcome, asked_at, reported.at)
        either = ", or else the date as `at`" if unit else ""
        return reported.fault("time", f"the follow-up since the prediction is needed as `time`{either}.")


def read_outcomes(file: Path, options: ReadingOptions) -> list[Reported]:
    """A table with the columns of COLUMNS. Other columns are passed over, and a blank outcome is "".

    Raises:
        BadInput: A column is lacking, or some cells cannot be read. It names them by row.
    """
    table = read_table(file, COLUMNS, _keeps_text, keeps_rows=True, options=options)
    names = NameLookup(COLUMNS)
    columns: dict[str, list[str | None]] = {}
    for name, column in zip(table.names, table.columns, strict=True):
        if (place := names.find(name)) is not None:
            columns.setdefault(COLUMNS[place], _texts(column))
    if "outcome" not in columns or not columns.keys() & {"reference", "prediction"}:
        raise BadInput(
            "The file needs a column `outcome`, and a column `reference` or `prediction`. "
            f"Its columns are {listing(table.names)}.",
            "file",
        )
    faults = [Fault("file", f"In row {row + 1:,}: {cause}") for row, cause in table.broken.items()]

    def cells(name: str, read: Callable[[str], Read]) -> Iterator[Read | None]:
        read = cache(read)
        for row, text in enumerate(columns.get(name) or [None] * len(table), 1):
            try:
                yield None if text is None or fold_case(text) in MISSING_MARKS else read(text)
            except ValueError as error:
                faults.append(Fault("file", f"In row {row:,}, `{name}` is {quote(str(text))}, but {error}."))
                yield None

    blank = [None] * len(table)
    rows = zip(
        columns.get("reference", blank),
        columns.get("prediction", blank),
        columns["outcome"],
        cells("at", _moment_reader(columns.get("at", []))),
        cells("time", lambda text: _read_time(text, table.decimal)),
        cells("treated", _read_flag),
        strict=True,
    )
    reported = []
    for row, (reference, prediction, outcome, at, follow_up, treated) in enumerate(rows, 1):
        if reference or prediction:
            reported.append(
                Reported(f"row {row}", reference, prediction, outcome or "", at, follow_up, bool(treated))
            )
        elif outcome:
            faults.append(Fault("file", f"Row {row:,} has an outcome, but no reference or prediction."))
        if len(faults) >= MAX_FAULTS:
            break
    if faults:
        raise BadInput.of(faults[:MAX_FAULTS])
    return reported


def _keeps_text(_name: str) -> bool:
    return True


def _texts(column: pl.Series) -> list[str | None]:
    if column.dtype.is_float():
        return [None if value is None or isnan(value) else number_text(value) for value in column.to_list()]
    return [text and (text.strip() or None) for text in column.cast(pl.String).to_list()]


def _moment_reader(texts: list[str | None]) -> Callable[[str], float]:
    """ISO, or else the column's own way of writing dates if that leaves no doubt of day and month."""
    written = list(dict.fromkeys(text for text in texts if text and not _ISO_DATE.match(text)))
    days = written_days(pl.Series(written), written) if are_written_dates(written) else None
    known = {} if days is None else dict(zip(written, days.tolist(), strict=True))

    def read(text: str) -> float:
        if isnan(day := known.get(text, float("nan"))):
            return read_moment(text)
        iso = str(date(1970, 1, 1) + timedelta(day))
        if not (clock := _CLOCK.search(text)):
            return read_moment(iso)
        hour = int(clock["hour"])
        if clock["half"]:
            hour = hour % 12 + 12 * (clock["half"].lower() == "p")
        return read_moment(f"{iso}T{hour:02}{clock['rest']}{clock['zone']}")

    return read


def _read_time(text: str, decimal: str | None) -> float:
    both = parse_number(clean_text(text))
    if both.in_doubt and decimal is None and "," in text:
        raise ValueError("is ambiguous: write it without a thousands mark")
    if not 0 <= (value := both.under(decimal)) < inf:
        raise ValueError("should be a number, 0 or more")
    return value


def _read_flag(text: str) -> bool:
    if (flag := _FLAGS.get(level_key(text))) is None:
        raise ValueError("should be yes or no")
    return flag
