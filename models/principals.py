"""The people and systems that call Bedside."""

from dataclasses import dataclass

from sqlalchemy import Column, Connection, Table, Text, select
from sqlalchemy.dialects import postgresql, sqlite

from models.db.columns import metadata
from models.db.database import Database, Write
from models.errors import NotFound

principals = Table(
    "principals",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("issuer", Text),
    Column("subject", Text),
)


@dataclass(frozen=True)
class Principal:
    id: str
    name: str
    # Who vouches for a person, and their id there. The holder of a key has neither.
    issuer: str | None = None
    subject: str | None = None


def saved(principal: Principal, rename: bool = True) -> Write:
    """A write that adds the principal or, with `rename`, updates a known one's name."""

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
