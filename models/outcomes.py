"""What happened to predicted patients, and the predictions that outcomes are matched with."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Boolean, Column, Double, ForeignKey, Index, Table, Text, func, select

from bedside.data import Floats
from models.db.columns import metadata
from models.db.database import Database, Write
from models.monitors import outcomes_changed
from models.predictions import predictions

# What happened to a predicted patient. It is kept with the prediction that opened the episode.
outcomes = Table(
    "outcomes",
    metadata,
    Column("prediction", Text, ForeignKey(predictions.c.id, ondelete="CASCADE"), primary_key=True),
    # The prediction's own, here so that an index gives a service's outcomes in the order of asking.
    Column("service", Text, nullable=False),
    Column("asked_at", Double, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("at", Double),
    Column("time", Double),
    Column("treated", Boolean, nullable=False),
    Column("recorded_at", Double, nullable=False),
    Column("caller", Text, nullable=False),
    Index("ix_outcomes_service", "service", "asked_at", "prediction"),
)


# Rows in one statement, which bounds how long SQLite's single writer is held.
_AT_ONCE = 4000


class PredictedOutcome(NamedTuple):
    """A recorded outcome, beside the risk that was predicted."""

    prediction: str
    asked_at: float
    version: int
    model: str
    risk: float
    outcome: str
    time: float | None
    treated: bool


class Asked(NamedTuple):
    """The fields of an answered prediction that decide which episode it belongs to."""

    id: str
    reference: str | None
    created_at: float
    model: str
    caller: str
    opens_episode: bool | None


class RecordedOutcome(NamedTuple):
    prediction: str
    service: str
    asked_at: float
    outcome: str
    at: float | None
    time: float | None
    treated: bool
    recorded_at: float
    caller: str


class Outcomes:
    def __init__(self, database: Database) -> None:
        self._database = database

    def asked_by_id(self, service: str, ids: Collection[str]) -> list[Asked]:
        # Tested here, since SQLite would otherwise walk all of the service's predictions.
        wanted = [*(predictions.c[name] for name in Asked._fields), predictions.c.service]
        rows = self._rows_with_keys(
            select(*wanted).where(predictions.c.risk.is_not(None)), predictions.c.id, ids
        )
        return [Asked(*row[:-1]) for row in rows if row[-1] == service]

    def asked_by_reference(self, service: str, references: Collection[str]) -> dict[str, list[Asked]]:
        """Each reference's predictions, in the order of asking."""
        query = select(*(predictions.c[name] for name in Asked._fields))
        query = query.where(predictions.c.service == service, predictions.c.risk.is_not(None))
        found: dict[str, list[Asked]] = {}
        for row in self._rows_with_keys(query, predictions.c.reference, references):
            found.setdefault(row[1], []).append(Asked._make(row))
        for asked in found.values():
            if len(asked) > 1:
                asked.sort(key=lambda each: (each.created_at, each.id))
        return found

    def of(self, prediction_ids: Collection[str]) -> dict[str, RecordedOutcome]:
        """The recorded outcomes of these predictions, by prediction id."""
        rows = self._rows_with_keys(select(outcomes), outcomes.c.prediction, prediction_ids)
        return {row[0]: RecordedOutcome._make(row) for row in rows}

    def record(self, service: str, recorded: Sequence[RecordedOutcome], *also: Write) -> None:
        """Store outcomes, each replacing any earlier one of its prediction.

        Many are written in several transactions, and `also` commits with the first.
        """
        insert = self._database.upsert(outcomes)
        newer = {name: insert.excluded[name] for name in RecordedOutcome._fields[3:]}
        upsert = insert.on_conflict_do_update(index_elements=["prediction"], set_=newer)
        # In one order, so that two callers cannot each hold a row that the other waits for.
        ordered = sorted(recorded)
        for start in range(0, max(len(ordered), 1), _AT_ONCE):
            some = ordered[start : start + _AT_ONCE]
            stored = select(predictions.c.id).where(predictions.c.id.in_([each.prediction for each in some]))
            with self._database.transaction(outcomes_changed(service), *also) as connection:
                # A prediction that was deleted a moment ago takes its outcome with it.
                kept = set(connection.scalars(stored.with_for_update(read=True, key_share=True)))
                if rows := [each._asdict() for each in some if each.prediction in kept]:
                    connection.execute(upsert, rows)
            also = ()

    def count(self, service: str, until: float | None = None) -> int:
        """The number of the service's outcomes whose predictions were made by `until`."""
        query = select(func.count().label("count")).where(outcomes.c.service == service)
        query = query if until is None else query.where(outcomes.c.asked_at <= until)
        return int(self._database.read(query)[0]["count"])

    def followed(self, service: str, time: float, limit: int) -> list[float]:
        """The prediction times of the latest patients followed for at least `time`, newest first."""
        query = select(outcomes.c.asked_at).where(outcomes.c.service == service, outcomes.c.time >= time)
        rows = self._database.read(query.order_by(outcomes.c.asked_at.desc()).limit(limit))
        return [row["asked_at"] for row in rows]

    def latest(self, service: str, until: float, limit: int) -> list[PredictedOutcome]:
        """The latest outcomes of the predictions that were made by `until`, oldest first."""
        outcome = outcomes.c
        prediction = predictions.c
        query = (
            select(
                outcome.prediction, outcome.asked_at, prediction.version, prediction.model, prediction.risk
            )
            .add_columns(outcome.outcome, outcome.time, outcome.treated)
            .join_from(outcomes, predictions)
            .where(outcome.service == service, outcome.asked_at <= until)
            .order_by(outcome.asked_at.desc(), outcome.prediction.desc())
        )
        with self._database.connect() as connection:
            return list(map(PredictedOutcome._make, connection.execute(query.limit(limit)).all()[::-1]))

    def patients(self, ids: Collection[str]) -> Iterator[tuple[str, str, str | None, Floats | None]]:
        """Each prediction's id, model, reference and checked values, in no order."""
        columns = (predictions.c[name] for name in ("id", "model", "reference", "values"))
        return self._rows_with_keys(select(*columns), predictions.c.id, ids)

    def _rows_with_keys(self, query: Any, column: Column[str], keys: Collection[str]) -> Iterator[Any]:
        ordered = sorted(keys)
        for start in range(0, len(ordered), _AT_ONCE):
            with self._database.connect() as connection:
                rows = connection.execute(query.where(column.in_(ordered[start : start + _AT_ONCE]))).all()
            yield from rows
