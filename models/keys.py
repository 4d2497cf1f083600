"""API keys and short-lived tokens. Only their digests are kept."""

import time
from dataclasses import dataclass, field

from sqlalchemy import ColumnElement, bindparam, func, select
from sqlalchemy.exc import IntegrityError

from models.database import Database, Write
from models.errors import NotFound
from models.ids import new_id
from models.pages import Page, Paging, read_page
from models.tables.access import keys, tokens

_BY_DIGEST = select(keys).where(keys.c.digest == bindparam("digest"))


@dataclass(frozen=True, kw_only=True)
class Key:
    id: str = field(default_factory=new_id)
    name: str
    role: str
    services: list[str] | None
    digest: str
    created_at: float = field(default_factory=time.time)
    expires_at: float | None
    revoked_at: float | None = None


class Keys:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, key: Key, *also: Write) -> None:
        with self._database.transaction(*also) as connection:
            connection.execute(keys.insert(), vars(key))

    def find(self, digest: str) -> Key | None:
        rows = self._database.read(_BY_DIGEST, digest=digest)
        return Key(**rows[0]) if rows else None

    def get(self, key_id: str) -> Key | None:
        rows = self._database.read(select(keys).where(keys.c.id == key_id))
        return Key(**rows[0]) if rows else None

    def page(self, paging: Paging) -> Page[Key]:
        return read_page(self._database, select(keys), keys.c.id, paging, Key)

    def revoke(self, key_id: str, *also: Write) -> None:
        """The row stays, since the audit log names it."""
        revoke = keys.update().values(revoked_at=func.coalesce(keys.c.revoked_at, time.time()))
        with self._database.transaction(*also) as connection:
            if not connection.execute(revoke.where(keys.c.id == key_id)).rowcount:
                raise NotFound("No key has that id. The list of keys shows each id.")


class Tokens:
    """Sign-in links, sessions, and the ids of EHR tokens that have been seen."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, purpose: str, digest: str, expires_at: float, key_digest: str | None = None) -> bool:
        """False if it is there already."""
        row = {"purpose": purpose, "digest": digest, "key_digest": key_digest, "expires_at": expires_at}
        try:
            with self._database.transaction() as connection:
                connection.execute(tokens.insert(), row)
        except IntegrityError:
            return False
        return True

    def key_digest(self, purpose: str, digest: str) -> str | None:
        rows = self._database.read(select(tokens.c.key_digest).where(_live(purpose, digest)))
        return rows[0]["key_digest"] if rows else None

    def take(self, purpose: str, digest: str) -> str | None:
        """Like `key_digest`, but only the first to ask gets it."""
        take = tokens.delete().where(_live(purpose, digest)).returning(tokens.c.key_digest)
        with self._database.transaction() as connection:
            key_digest: str | None = connection.scalar(take)
        return key_digest

    def delete_expired(self) -> None:
        with self._database.transaction() as connection:
            connection.execute(tokens.delete().where(tokens.c.expires_at < time.time()))


def _live(purpose: str, digest: str) -> ColumnElement[bool]:
    return (tokens.c.purpose == purpose) & (tokens.c.digest == digest) & (tokens.c.expires_at > time.time())
