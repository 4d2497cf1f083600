"""Tables whose rows are not what a cohort's are. They would give wrong risks, so most are refused."""

from collections.abc import Sequence

import numpy as np

from bedside.data import (
    Choice,
    Flags,
    Floats,
    Ints,
    Question,
    Unsettled,
    counted,
    levels_as_numbers,
    listing,
    quote,
)
from bedside.errors import BadInput
from bedside.tables.cohort_reading import CohortReading
from bedside.tables.suggest.measures import sample_rows, surprise
from bedside.tables.suggest.verdicts import stating_kind
from bedside.tables.values.column import Column
from bedside.tables.values.columns import Columns

# The rows of the first patients show the layout.
_MAX_ROWS = 20_000
_MAX_COLUMNS = 200
_MIN_PATIENTS = 10
# The log likelihood ratio from which two shares of rows differ beyond chance.
_MIN_SURPRISE = 4
# A few patients are never seen again after their first visit.
_MAX_SHARE_AT_ZERO = 0.1
# Runs of a patient's rows are looked for in this many rows and columns.
_MAX_RUN_ROWS = 5000
_MAX_IN_RUNS = 50
# The share of rows that continue a run, from which they could move an evaluation.
_MIN_SHARE_IN_RUNS = 0.25
_GIVE_A_TIME = "Give every patient a time: until the event, or else until they were last seen."


def rows_without_time(table: Columns, reading: CohortReading) -> Question | None:
    """The question if one status lacks its time more often than the others. If most of it does, refuse."""
    lacking = table.without_time
    if table.clock is None or not lacking.any():
        return None
    totals = lacking + np.bincount(table.status.values.astype(np.int64), minlength=len(lacking))
    worst = int(np.argmax(lacking * (lacking / totals > lacking.sum() / totals.sum())))
    own = int(lacking[worst])
    rows = int(totals[worst])
    other_rows = int(totals.sum()) - rows
    if not other_rows or surprise(own, rows, int(lacking.sum()) - own, other_rows) < _MIN_SURPRISE:
        return None
    cause = (
        f"{quote(table.clock.name)} is blank in {own:,} of the {counted(rows, 'row')} where "
        f"{quote(table.status.name)} is {quote(table.status.levels[worst])}."
    )
    if 2 * own > rows:
        raise BadInput(f"{cause} Leaving them out would make every risk wrong. {_GIVE_A_TIME}", "time")
    return _no_time_question(table.clock, f"{cause} They were left out, which may bias the risks.", reading)


def censored_at_zero(table: Columns, is_censored: Flags, reading: CohortReading) -> Question | None:
    """The question if a time of 0 seems to stand for a blank in those with no event. If in most, refuse.

    A patient who is censored at 0 is never at risk, so this does the same harm as leaving the row out.
    """
    if table.clock is None:
        return None
    is_zero = table.clock.values == 0
    own = int((is_zero & is_censored).sum())
    rows = int(is_censored.sum())
    other = int(is_zero.sum()) - own
    other_rows = len(is_zero) - rows
    if own <= _MAX_SHARE_AT_ZERO * rows or own * other_rows <= other * rows:
        return None
    if surprise(own, rows, other, other_rows) < _MIN_SURPRISE:
        return None
    cause = (
        f"{quote(table.clock.name)} is 0 in {own:,} of the {counted(rows, 'row')} with no event. "
        "A patient who was followed for no time is not counted"
    )
    if 2 * own > rows:
        remedy = f"{_GIVE_A_TIME} If the times were rounded down, use a finer unit."
        raise BadInput(f"{cause}, which would make every risk wrong. {remedy}", "time")
    return _no_time_question(table.clock, f"{cause}, which may make the risks too high.", reading)


def _no_time_question(clock: Column, cause: str, reading: CohortReading) -> Question | None:
    if clock.entry.kind and not clock.entry.unsure:
        return None
    summary = f"{cause} {_GIVE_A_TIME}"
    remedy = f'To go on without them, give {quote(clock.name)} the kind "number" in the dictionary.'
    choice = Choice(label="Go on without those rows", states=stating_kind(clock.name, "number", reading))
    return Question(
        kind="no_time", variable=clock.name, message=f"{summary} {remedy}", summary=summary, choices=[choice]
    )


def refuse_split_records(table: Columns) -> None:
    """Refuse a table that has a patient's baseline in one row and the outcome in another."""
    stranded = [each.name for each in table.others if each.name in table.stranded and each.entry.kind is None]
    is_named = any(each.is_named("visit name") for each in table.others) if stranded else False
    if is_named or len(stranded) >= max(2, len(table.others) / 4):
        raise BadInput(
            f"The table seems to have a row for each visit, as a longitudinal export from REDCap has: "
            f"{listing(stranded, 5)} are never in the same row as {quote(table.status.name)}. "
            "Give each patient one row, with the baseline values and the outcome side by side.",
            "file",
        )


def refuse_start_stop(table: Columns, patient: Column | None, is_censored: Flags) -> None:
    """Refuse a table in which a patient's follow-up is cut into intervals, one to a row."""
    if table.clock is None:
        return
    rows = np.arange(min(len(is_censored), _MAX_ROWS))
    if patient:
        last = np.sort(patient.values)[len(rows) - 1]
        rows = np.flatnonzero(~(patient.values > last))[: 2 * _MAX_ROWS]
        rows = rows[np.lexsort((table.clock.values[rows], patient.values[rows]))]
    stops = table.clock.values[rows]
    goes_on = np.diff(stops) > 0
    if patient:
        goes_on &= np.diff(patient.values[rows]) == 0
    if goes_on.sum() < _MIN_PATIENTS:
        return
    remedy = (
        "Bedside would count each row as a patient followed from time 0. Give each patient one row, with the "
        "first values, the last time and the last status; or give each visit the time from then to the end "
        "of follow-up, and the last status."
    )
    for start in [each for each in table.others if each.form in ("number", "category")][:_MAX_COLUMNS]:
        starts = _numbers(start, rows)
        if starts is None or (starts < stops).mean() < 0.95:
            continue
        if (starts[1:] == stops[:-1])[goes_on].mean() > 0.7:
            raise BadInput(
                f"The table has start-stop rows: each {quote(start.name)} is the "
                f"{quote(table.clock.name)} of the row before. {remedy}",
                "time",
            )
    if patient:
        has_event = ~is_censored[rows]
        later = np.count_nonzero(goes_on & has_event[1:])
        if later >= _MIN_PATIENTS and np.count_nonzero(goes_on & has_event[:-1]) <= 0.02 * later:
            raise BadInput(
                f"The table seems to have start-stop rows: each {quote(patient.name)} has several, and only "
                f"the last can have the event. {remedy}",
                "time",
            )


def _numbers(column: Column, rows: Ints) -> Floats | None:
    """The column's numbers in these rows. Two numbers are held as a category."""
    if column.form == "number":
        return column.values[rows]
    return levels_as_numbers(column.levels, column.values[rows])


def refuse_long_events(columns: Sequence[Column], patient: Column | None, reading: CohortReading) -> None:
    """Refuse a table with a row for each measurement: one column names it, and another holds its value."""
    if patient is None or patient.known < 3 * patient.distinct or len(columns) > _MAX_COLUMNS:
        return
    rows = sample_rows(patient.known, _MAX_ROWS)
    rows = rows[np.argsort(patient.values[rows], kind="stable")]
    is_same = np.diff(patient.values[rows]) == 0
    if is_same.sum() < _MIN_PATIENTS:
        return
    changing = [each for each in columns if (np.abs(np.diff(each.values[rows])) > 0)[is_same].mean() > 0.2]
    numbers = [each for each in changing if each.form == "number"]
    if len(numbers) > 3:
        return
    for code in changing:
        is_code = code.form in ("category", "text") and code.distinct >= 3 and code.entry.kind is None
        for value in numbers if is_code else ():
            if _sets_the_scale(code.values[rows], value.values[rows]):
                message = (
                    f"The table seems to be a long list of events: {quote(code.name)} says what was "
                    f"measured, and {quote(value.name)} holds the value. A cohort has a row for each moment "
                    "of prediction, and a column for each measurement. If each row is such a moment, give "
                    f'{quote(code.name)} the kind "category" in the dictionary.'
                )
                states = stating_kind(code.name, "category", reading)
                choice = Choice(label="Each row is a moment of prediction", states=states)
                raise Unsettled(
                    Question(kind="layout", variable=code.name, message=message, choices=[choice]), "file"
                )


def _sets_the_scale(codes: Floats, values: Floats) -> bool:
    """Whether the codes explain most of the variance of the values' logarithms, over a tenfold range."""
    known = ~np.isnan(codes) & (values > 0)
    _, places, sizes = np.unique(codes[known], return_inverse=True, return_counts=True)
    if len(sizes) < 3 or known.sum() < 5 * len(sizes):
        return False
    logs = np.log10(values[known])
    means = np.bincount(places, logs) / sizes
    return bool(np.ptp(means) >= 1 and means[places].var() > 0.7 * logs.var())


def rows_without_id(table: Columns, predictors: Sequence[Column]) -> Question | None:
    """The question if the rows come in runs, as a patient's do, though no column says whose they are.

    The sign is a number such as age that holds for a few rows, and another column that changes only with it.
    """
    columns = [table.status, *predictors[:_MAX_IN_RUNS]]
    steps = [np.diff(each.values[:_MAX_RUN_ROWS]) for each in columns]
    for column, own in zip(columns, steps, strict=True):
        if column.form != "number" or not _comes_in_runs(column.values[:_MAX_RUN_ROWS], own):
            continue
        for other, its in zip(columns, steps, strict=True):
            if other is not column and _changes_only_with(its, own):
                return _no_id_question(table.status, column, other)
    return None


def _no_id_question(status: Column, column: Column, other: Column) -> Question:
    summary = (
        f"Neighbouring rows often share their {quote(column.name)} and {quote(other.name)}, as one patient's "
        "rows do, but no column says whose they are. Each row was taken as a different patient. If that is "
        "wrong, an evaluation will look better than it should: add a column of patients' ids."
    )
    message = f"{summary} If it is right, state no_group."
    choice = Choice(label="Each row is a different patient", states={"no_group": True})
    return Question(kind="no_id", variable=status.name, message=message, summary=summary, choices=[choice])


def _comes_in_runs(values: Floats, steps: Floats) -> bool:
    """Whether a value often equals the one before, far beyond chance, and not for being sorted."""
    repeats = np.count_nonzero(steps == 0)
    rises = np.count_nonzero(steps > 0)
    falls = np.count_nonzero(steps < 0)
    if repeats < _MIN_SHARE_IN_RUNS * len(steps) or min(rises, falls) < max(
        _MIN_PATIENTS, (rises + falls) / 3
    ):
        return False
    by_chance = np.count_nonzero(values == np.roll(values, len(values) // 2))
    return bool(repeats > 4 * by_chance)


def _changes_only_with(steps: Floats, run_steps: Floats) -> bool:
    """Whether a column often changes between runs, and ten times less often within them."""
    known = ~np.isnan(steps + run_steps)
    within = steps[known & (run_steps == 0)] != 0
    between = steps[known & (run_steps != 0)] != 0
    if len(within) < _MIN_PATIENTS or between.sum() < _MIN_PATIENTS:
        return False
    return bool(10 * within.mean() <= between.mean() and len(within) * between.mean() >= _MIN_PATIENTS)
