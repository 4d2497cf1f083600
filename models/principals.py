"""The people and systems that call Bedside."""

import time
from dataclasses import dataclass

from sqlalchemy import Connection, func, or_, select
from sqlalchemy.dialects import postgresql, sqlite

from models.db.database import Database, Write
from models.db.pages import Page, Paging, read_page
from models.errors import NotFound
from models.tables.access import credentials, principals


@dataclass(frozen=True)
class Principal:
    id: str
    name: str
    # Who vouches for a person, and their id there. The holder of a key has neither.
    issuer: str | None = None
    subject: str | None = None


@dataclass(frozen=True, kw_only=True)
class SignedIn(Principal):
    sessions: int
    signed_in_at: float


def saved(principal: Principal, rename: bool = True) -> Write:
    """Adds the principal, or brings a known one's name up to date."""

    def save(connection: Connection) -> None:
        dialect = sqlite if connection.dialect.name == "sqlite" else postgresql
        insert = dialect.insert(principals).values(vars(principal))
        name = principals.c.name
        connection.execute(
            insert.on_conflict_do_update(
                index_elements=["id"], set_={"name": principal.name if rename else name}
            )
        )

    return save


class Principals:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, principal_id: str) -> Principal:
        if not (rows := self._database.read(select(principals).where(principals.c.id == principal_id))):
            raise NotFound("Nobody has that id.")
        return Principal(**rows[0])

    def signed_in(self, paging: Paging, name: str = "") -> Page[SignedIn]:
        """Those with a session or a launch that is still open. `name` is part of theirs."""
        keys = credentials.alias()
        ended_keys = select(keys.c.digest).where(
            keys.c.kind == "key", or_(keys.c.revoked_at.is_not(None), keys.c.expires_at < time.time())
        )
        query = (
            select(
                principals,
                func.count().label("sessions"),
                func.max(credentials.c.created_at).label("signed_in_at"),
            )
            .join(credentials)
            .where(
                credentials.c.kind.in_(("session", "launch")),
                credentials.c.revoked_at.is_(None),
                credentials.c.expires_at > time.time(),
                func.coalesce(credentials.c.key_digest, "").not_in(ended_keys),
                principals.c.name.icontains(name, autoescape=True),
            )
            .group_by(principals.c.id)
        )
        return read_page(self._database, query, principals.c.id, paging, SignedIn)
