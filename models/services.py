"""Stable names for models."""

import time
from dataclasses import dataclass
from typing import Any

from sqlalchemy import case, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import IntegrityError

from models.database import Database
from models.errors import NotFound
from models.pages import Page, Paging, read_page
from models.tables import jobs, services


@dataclass(frozen=True)
class StoredService:
    name: str
    model: str
    cohort: str
    # Counts the models that have had this name.
    version: int
    published_at: float
    listing: dict[str, Any]


_SERVICES: Any = select(services, jobs.c.cohort).join(jobs)


class Services:
    def __init__(self, database: Database) -> None:
        self._database = database

    def put(self, name: str, model_id: str, listing: dict[str, Any]) -> None:
        now = time.time()
        insert = (sqlite if self._database.is_sqlite else postgresql).insert(services)
        same_model = services.c.model == model_id
        upsert = insert.values(name=name, model=model_id, version=1, published_at=now, listing=listing)
        changes = {
            "model": model_id,
            "listing": insert.excluded.listing,
            "version": services.c.version + case((same_model, 0), else_=1),
            "published_at": case((same_model, services.c.published_at), else_=now),
        }
        try:
            with self._database.transaction() as connection:
                connection.execute(upsert.on_conflict_do_update(index_elements=["name"], set_=changes))
        except IntegrityError:
            raise NotFound(f"Model {model_id} has been deleted.") from None

    def find(self, name: str) -> StoredService | None:
        rows = self._database.read(_SERVICES.where(services.c.name == name))
        return StoredService(**rows[0]) if rows else None

    def of_model(self, model_id: str) -> list[StoredService]:
        query = _SERVICES.where(services.c.model == model_id).order_by(services.c.name)
        return [StoredService(**row) for row in self._database.read(query)]

    def page(self, paging: Paging, names: tuple[str, ...] | None) -> Page[StoredService]:
        query = _SERVICES if names is None else _SERVICES.where(services.c.name.in_(names))
        return read_page(self._database, query, services.c.name, paging, StoredService)

    def delete(self, name: str) -> None:
        with self._database.transaction() as connection:
            connection.execute(services.delete().where(services.c.name == name))
