"""A service's monitoring report: its shape, its figures and its sentences."""

import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
from typing_extensions import TypedDict

from app.service.monitoring.outcomes import outcome_finder
from bedside.data import DAY, Cohort, Outcome, Schema, TimedOutcome, counted
from bedside.evaluation import (
    CalibrationPoint,
    Metrics,
    calibration_curve,
    choose_subgroups,
    divide_into_subgroups,
)
from bedside.monitoring import (
    INDICATOR_KINDS,
    MIN_FOLLOWED_TO_HORIZON,
    Figures,
    InputMonitor,
    ObservedEpisodes,
    drift_text,
    indicator_text,
    input_change_text,
    iso_time,
    maturity_cutoff,
    refusals_text,
    same_outcome,
    suppress_small_groups,
)
from models.monitors import Alarm
from models.store import Store

# The figures and the calibration alarm rest on the latest outcomes, up to this many.
MAX_JUDGED = 50_000
# Subgroups need the patients' values, so they rest on fewer: up to this many, and this many cells.
_MAX_DIVIDED = 20_000
_MAX_CELLS = 2_000_000
# The thirds of a number are cut at patients' own values, which among fewer would be nearly extremes.
_MIN_DIVIDED = 30
_MIN_INPUTS = 20
_MAX_DAYS = 90
_UNWATCHED_DAYS = 30
# Among fewer outcomes, even a large error would raise no alarm.
_MIN_TO_VOUCH = 200


class Group(Figures):
    label: str


class VersionGroup(Group):
    version: int


class Period(Figures):
    start: str
    end: str


class Performance(TypedDict):
    """Groups smaller than BEDSIDE_SMALLEST_GROUP are left out, and any that would give one away."""

    outcomes: int
    """The episodes whose outcome is recorded."""
    judged: int
    """Those that the figures rest on: the latest whose horizon has passed."""
    observed: float | None
    expected: float | None
    metrics: Metrics
    calibration: list[CalibrationPoint]
    periods: list[Period]
    untreated: Figures | None
    """Null unless some patients were treated."""
    versions: list[VersionGroup]
    subgroups: list[Group]


class Use(TypedDict):
    day: str
    predictions: int
    alerts: int
    refused: int
    accepted: int
    overridden: int


class InputRate(TypedDict):
    """How common a fact about a variable is. A rate is null until it rests on enough patients."""

    variable: str
    fact: str
    cohort: float
    at_first: float | None
    lately: float | None


class Report(Performance):
    summary: str
    version: int
    predictions: int
    owed: int
    """The episodes whose horizon has passed, and whose outcome is not recorded."""
    refused: int
    overridden: int
    alarms: list[Alarm]
    warnings: list[str]
    use: list[Use]
    """The latest 90 days on which anything happened, in UTC."""
    inputs: list[InputRate]


class Due(NamedTuple):
    """The recorded outcomes that may be judged, and the model behind each."""

    judged: ObservedEpisodes
    models: Sequence[str]

    def of_models(self, models: set[str]) -> ObservedEpisodes:
        return self.judged.take(np.array([model in models for model in self.models], np.bool_))


def due_now(store: Store, service: str, outcome: Outcome) -> float:
    """The predictions that were made by this time may be judged."""
    followed = (
        store.outcomes.followed(service, outcome.horizon, MIN_FOLLOWED_TO_HORIZON)
        if isinstance(outcome, TimedOutcome)
        else []
    )
    return maturity_cutoff(outcome, time.time(), followed)


def read_due(store: Store, service: str, outcome: Outcome, until: float, most: int) -> Due:
    """The latest that were asked by `until`. Versions that predicted another outcome are left out."""
    rows = store.outcomes.latest(service, until, most)
    outcome_of = outcome_finder(store)
    alike = {
        model
        for model in {row[3] for row in rows}
        if (own := outcome_of(model)) and same_outcome(own, outcome)
    }
    places = {status: place for place, status in enumerate(outcome.statuses)}
    rows = [row for row in rows if row[3] in alike and row[5] in places]
    ids, asked_at, versions, models, risks, statuses, times, treated = (
        zip(*rows, strict=True) if rows else [()] * 8
    )
    judged = ObservedEpisodes(
        outcome,
        np.array(ids, np.object_),
        np.array(asked_at, np.float64),
        np.array(versions, np.int64),
        np.array(risks, np.float64),
        np.array([places[status] for status in statuses], np.int64),
        np.array(times, np.float64),
        np.array(treated, np.bool_),
    )
    return Due(judged, models)


def performance(
    store: Store, service: str, schema: Schema, due: Due, models: set[str], smallest: int
) -> Performance:
    """`models` are those that take `schema`."""
    judged = due.judged
    found: Performance = {
        "outcomes": store.outcomes.count(service),
        "judged": len(judged),
        "observed": None,
        "expected": None,
        "metrics": {},
        "calibration": [],
        "periods": [],
        "untreated": None,
        "versions": [],
        "subgroups": [],
    }
    if len(judged) < max(smallest, 1):
        return found
    figures = judged.figures()
    found["observed"] = figures["observed"]
    found["expected"] = figures["expected"]
    found["metrics"] = figures["metrics"]
    if figures["metrics"]:
        points = calibration_curve(judged.predictions())
        found["calibration"] = points if all(point["patients"] >= smallest for point in points) else []
    for period in judged.periods(smallest):
        start = iso_time(period.asked_at[0])
        end = iso_time(period.asked_at[-1])
        found["periods"].append({"start": start, "end": end, **period.figures(("observed_expected",))})
    if len(suppress_small_groups({True: judged.treated, False: ~judged.treated}, smallest)) == 2:
        found["untreated"] = judged.take(~judged.treated).figures()
    by_version = {number: judged.versions == number for number in np.unique(judged.versions)[::-1].tolist()}
    for number, members in suppress_small_groups(by_version, smallest).items():
        own = figures if members.all() else judged.take(members).figures()
        found["versions"].append({"label": f"Version {number}", "version": number, **own})
    found["subgroups"] = list(_subgroups(store, schema, due.of_models(models), smallest))
    return found


def _subgroups(store: Store, schema: Schema, judged: ObservedEpisodes, smallest: int) -> Iterator[Group]:
    judged = judged.take(slice(-min(_MAX_DIVIDED, _MAX_CELLS // len(schema.variables)), None))
    # A prediction holds none of the cohort's spare columns.
    schema = Schema(outcome=schema.outcome, variables=schema.variables)
    names = choose_subgroups(schema, None)
    if not names or len(judged) < max(_MIN_DIVIDED, 3 * smallest):
        return
    stored = {
        id: values for id, _, _, values in store.outcomes.patients(judged.ids.tolist()) if values is not None
    }
    judged = judged.take(np.array([id in stored for id in judged.ids], np.bool_))
    values = np.array([stored[id] for id in judged.ids]).reshape(len(judged), len(schema.variables))
    cohort = Cohort(schema, values, judged.statuses, np.arange(len(judged)))
    for name in names:
        for label, members in suppress_small_groups(
            {part.label: part.rows for part in divide_into_subgroups(cohort, name)}, smallest
        ).items():
            yield {"label": label, **judged.take(members).figures()}


def calibration_alarms(watched: ObservedEpisodes, smallest: int) -> list[Alarm]:
    if not (drift := watched.drift()):
        return []
    change, since = drift
    message = drift_text(change, since, smallest)
    return [{"kind": "calibration", "since": iso_time(since.asked_at.min()), "message": message}]


def input_alarms(watch: InputMonitor, schema: Schema) -> list[Alarm]:
    """One for each variable at the most."""
    found = {change.column: (change.run, input_change_text(change, schema)) for change in watch.changes()}
    unexplained: list[Alarm] = []
    if run := watch.rise_in_refusals():
        causes = watch.causes_of_refusals()
        found |= {column: (run, refusals_text(run, schema.variables[column])) for column in causes}
        if not causes:
            unexplained = [
                {"kind": "inputs", "since": iso_time(run.since), "message": refusals_text(run, None)}
            ]
    explained: list[Alarm] = [
        {
            "kind": "inputs",
            "variable": schema.variables[column].name,
            "since": iso_time(run.since),
            "message": message,
        }
        for column, (run, message) in found.items()
    ]
    return explained + unexplained


def input_rates(watch: InputMonitor, schema: Schema, smallest: int) -> list[InputRate]:
    def rate(seen: float, hits: float) -> float | None:
        return hits / seen if seen >= max(smallest, _MIN_INPUTS) else None

    return [
        {
            "variable": (variable := schema.variables[column]).title,
            "fact": indicator_text(
                INDICATOR_KINDS[watch.facts[signal]], float(watch.values[signal]), variable
            ),
            "cohort": float(watch.in_cohort[signal]),
            "at_first": rate(*watch.baseline[:, signal].tolist()),
            "lately": rate(*watch.lately[:, signal].tolist()),
        }
        for signal, column in enumerate(watch.columns.tolist())
    ]


def use_by_day(counts: Sequence[tuple[int, str, int]]) -> list[Use]:
    by_day: dict[int, dict[str, int]] = {}
    for day, kind, count in counts:
        by_day.setdefault(day, {})[kind] = count
    return [
        {
            "day": str(datetime.fromtimestamp(day * DAY, UTC).date()),
            "predictions": own.get("predictions", 0),
            "alerts": own.get("alerts", 0),
            "refused": own.get("refused", 0),
            "accepted": own.get("accepted", 0),
            "overridden": own.get("overridden", 0),
        }
        for day, own in list(by_day.items())[-_MAX_DAYS:]
    ]


def unwatched_warnings(counts: Sequence[tuple[int, str, int]]) -> list[str]:
    since = time.time() // DAY - _UNWATCHED_DAYS
    rows = sum(count for day, kind, count in counts if kind == "unwatched" and day > since)
    if not rows:
        return []
    return [
        f"In the last {_UNWATCHED_DAYS} days, files with no column of references held "
        f"{counted(rows, 'patient')}. They were scored, but are not monitored. "
        "Name that column when you send a file."
    ]


def summary(alarms: Sequence[Alarm], predictions: int, found: Performance, watched: int) -> str:
    """All is well, or what changed and since when. The calibration alarm follows `watched` outcomes."""
    if alarms:
        others = f" There {'is' if len(alarms) == 2 else 'are'} {counted(len(alarms) - 1, 'more alarm')}."
        return alarms[0]["message"] + (others if len(alarms) > 1 else "")
    if not predictions:
        return "Nothing is wrong so far: there are no predictions to monitor yet."
    inputs = f"no change has been found in the inputs of {counted(predictions, 'prediction')}"
    if watched >= _MIN_TO_VOUCH:
        return f"All is well: {inputs}, nor in how the risks match the outcomes."
    if found["judged"]:
        return (
            f"All is well so far: {inputs}. The risks themselves are unchecked: that takes more outcomes of "
            "this model's untreated patients, with the event and without."
        )
    waiting = "No horizon has passed yet" if found["outcomes"] else "No outcome has been recorded"
    return f"All is well so far: {inputs}. {waiting}, so the risks themselves are unchecked."
