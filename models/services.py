"""Stable names for models, and every version that each name has had."""

import time
from dataclasses import dataclass, field, replace
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.exc import IntegrityError

from models.db.database import Database, Write
from models.db.pages import Page, Paging, read_page
from models.errors import Conflict
from models.listing import Listing
from models.monitors import stop_monitoring
from models.tables.services import service_versions, services


@dataclass(frozen=True, kw_only=True)
class ServiceVersion:
    name: str
    # Never used twice for one name, even after a withdrawal.
    version: int = 0
    model: str
    # Empty for a version whose model format 1 had deleted.
    cohort: str
    listing: Listing
    # Format 1 kept what was said of the current version alone.
    listing_is_lost: bool = False
    published_at: float = field(default_factory=time.time)
    published_by: str | None
    # The version that this one went back to.
    restores: int | None = None


_IS_CURRENT = (services.c.name == service_versions.c.name) & (
    services.c.version == service_versions.c.version
)
_CURRENT: Any = select(service_versions).join(services, _IS_CURRENT)


class Services:
    def __init__(self, database: Database) -> None:
        self._database = database

    def publish(self, draft: ServiceVersion, *also: Write) -> ServiceVersion:
        """Add the draft as its name's next version, and make that the current one."""
        latest = select(func.max(service_versions.c.version)).where(service_versions.c.name == draft.name)
        insert = self._database.upsert(services)
        try:
            with self._database.transaction(*also) as connection:
                added = replace(draft, version=(connection.scalar(latest) or 0) + 1)
                connection.execute(service_versions.insert(), vars(added))
                current = {"version": added.version, "model": added.model}
                upsert = insert.values(name=added.name, **current)
                connection.execute(upsert.on_conflict_do_update(index_elements=["name"], set_=current))
        except IntegrityError:
            raise Conflict(
                "The service or its model has just been changed. Check it and try again."
            ) from None
        return added

    def find(self, name: str) -> ServiceVersion | None:
        """The current version."""
        return next(iter(self._read(_CURRENT.where(services.c.name == name))), None)

    def version(self, name: str, number: int) -> ServiceVersion | None:
        wanted = service_versions.c.name == name, service_versions.c.version == number
        return next(iter(self._read(select(service_versions).where(*wanted))), None)

    def versions(self, name: str) -> list[ServiceVersion]:
        """Newest first."""
        query = select(service_versions).where(service_versions.c.name == name)
        return self._read(query.order_by(service_versions.c.version.desc()))

    def history(self, name: str, paging: Paging) -> Page[ServiceVersion]:
        query: Any = select(service_versions).where(service_versions.c.name == name)
        return read_page(self._database, query, service_versions.c.version, paging, ServiceVersion)

    def namesake(self, name: str) -> str | None:
        """A published name that differs from this one only in case."""
        alike = func.lower(services.c.name) == name.lower(), services.c.name != name
        return next((row["name"] for row in self._database.read(select(services.c.name).where(*alike))), None)

    def of_model(self, model_id: str) -> list[ServiceVersion]:
        return self._read(_CURRENT.where(services.c.model == model_id).order_by(services.c.name))

    def page(self, paging: Paging, names: tuple[str, ...] | None) -> Page[ServiceVersion]:
        query = _CURRENT if names is None else _CURRENT.where(services.c.name.in_(names))
        return read_page(self._database, query, service_versions.c.name, paging, ServiceVersion)

    def withdraw(self, name: str, *also: Write) -> None:
        """Its versions stay."""
        with self._database.transaction(stop_monitoring(name), *also) as connection:
            connection.execute(services.delete().where(services.c.name == name))

    def _read(self, query: Any) -> list[ServiceVersion]:
        return [ServiceVersion(**row) for row in self._database.read(query)]
