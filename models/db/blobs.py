"""Files and arrays as streams of rows: neither database takes a gigabyte in one cell.

SQLite has one writer at a time, so a large blob is written and deleted in many short transactions.
"""

import io
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from typing import IO, Any, TypeAlias, TypedDict

import numpy as np
from numpy.lib.format import read_array, write_array
from sqlalchemy import Column, Connection, Double, Integer, LargeBinary, Table, Text, func, select, tuple_

from bedside.data import Arrays
from models.db.columns import metadata
from models.db.database import Database, Insert, Write
from models.errors import UNREACHABLE, DiskFull, NotFound
from models.fields import new_id

# No foreign key: a large blob is written before its owner and deleted after it, a piece at a time.
blobs = Table(
    "blobs",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("piece", Integer, primary_key=True, autoincrement=False),
    Column("data", LargeBinary, nullable=False),
)

# Owners that are not stored yet, or no longer. A row whose time has passed calls for a sweep.
absent_owners = Table(
    "absent_owners",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("keep_until", Double, nullable=False),
)


Blob: TypeAlias = Arrays | IO[bytes]

_PIECE_BYTES = 4 << 20
_PIECES_AT_ONCE = 200
# After this long, an owner that has not appeared is taken to have died with its server.
_STAGING_SECONDS = 3600
_PROBE_BYTES = 1 << 18


class _Piece(TypedDict):
    owner: str
    name: str
    piece: int
    data: bytes


def write_blob(connection: Connection, owner: str, name: str, blob: Blob) -> None:
    _split(owner, name, blob, lambda piece: connection.execute(blobs.insert(), piece))


def read_blobs(connection: Connection, owner: str, *names: str) -> dict[str, bytes]:
    """These blobs by name, as of one moment, which matters for those that can be rewritten."""
    query = select(blobs).where(blobs.c.owner == owner, blobs.c.name.in_(names))
    pieces: dict[str, dict[int, bytes]] = {name: {} for name in names}
    for row in connection.execute(query):
        pieces[row.name][row.piece] = row.data
    # A sweep deletes a blob's first piece first.
    if any(0 not in each for each in pieces.values()):
        raise NotFound(f"{owner} has been deleted.")
    return {name: b"".join(each[number] for number in sorted(each)) for name, each in pieces.items()}


def as_arrays(pieces: Iterable[bytes]) -> Arrays:
    stream = io.BufferedReader(_PieceReader(iter(pieces)))
    return {key: read_array(stream) for key in read_array(stream).tolist()}


def sweep_request() -> Insert:
    """A row that asks for a sweep. Commit it with a deletion, so that the blobs go even after a crash."""
    return absent_owners, {"owner": new_id(), "keep_until": 0}


class Blobs:
    """A blob is kept while one of the `owners` columns holds its owner's id."""

    def __init__(self, database: Database, owners: Sequence[Column[str]]) -> None:
        self._database = database
        self._owners = owners

    def pieces(self, owner: str, name: str) -> Iterator[bytes]:
        blob = (blobs.c.owner == owner, blobs.c.name == name)
        last = self._database.read(select(func.max(blobs.c.piece).label("last")).where(*blob))[0]["last"]
        for piece in range((last or 0) + 1):
            rows = self._database.read(select(blobs.c.data).where(*blob, blobs.c.piece == piece))
            if not rows:
                raise NotFound(f"{owner} has been deleted.")
            yield rows[0]["data"]

    def names(self, owner: str) -> list[str]:
        query = select(blobs.c.name).where(blobs.c.owner == owner, blobs.c.piece == 0)
        return sorted(row["name"] for row in self._database.read(query))

    def arrays(self, owner: str, name: str) -> Arrays:
        return as_arrays(self.pieces(owner, name))

    @contextmanager
    def staged(self, named: Iterable[tuple[str, str, Blob]]) -> Iterator[list[Write]]:
        """Write most of these (owner, name, blob) now, and yield the rest to commit with their owners."""
        waiting: list[_Piece] = []
        owners: set[str] = set()

        def take(piece: _Piece) -> None:
            waiting.append(piece)
            if sum(len(each["data"]) for each in waiting) >= _PIECE_BYTES:
                # Each piece is written to SQLite's log first.
                if not self._database.has_room(2 * _PIECE_BYTES):
                    raise DiskFull
                new = {each["owner"] for each in waiting} - owners
                until = time.time() + _STAGING_SECONDS
                owners.update(new)
                self._database.write_and_pause(
                    *((absent_owners, {"owner": owner, "keep_until": until}) for owner in new),
                    *((blobs, each) for each in waiting),
                )
                waiting.clear()

        try:
            for owner, name, blob in named:
                _split(owner, name, blob, take)
            ours = absent_owners.c.owner.in_(owners)
            yield [*((blobs, piece) for piece in waiting), absent_owners.delete().where(ours)]
        except Exception:
            with suppress(*UNREACHABLE):
                expire = absent_owners.update().values(keep_until=0).where(absent_owners.c.owner.in_(owners))
                self._database.write_and_pause(expire)
                self.sweep()
            raise

    def sweep(self) -> None:
        """Delete the blobs that have no owner, if any were left."""
        lapsed = absent_owners.c.keep_until < time.time()
        if not (
            requests := [row["owner"] for row in self._database.read(select(absent_owners).where(lapsed))]
        ):
            return
        orphans = select(
            blobs.c.owner, blobs.c.name, blobs.c.piece, func.length(blobs.c.data).label("size")
        ).where(
            *(~select(column).where(column == blobs.c.owner).exists() for column in self._owners),
            ~select(absent_owners).where(absent_owners.c.owner == blobs.c.owner, ~lapsed).exists(),
        )
        key = tuple_(blobs.c.owner, blobs.c.name, blobs.c.piece)
        # In order, so that a reader of a blob that is going finds a gap, and never a short blob.
        for keys in _in_groups(self._database.read(orphans.order_by(*key.clauses))):
            owners = blobs.c.owner.in_({owner for owner, *_ in keys})
            self._database.write_and_pause(blobs.delete().where(owners, key.in_(keys)))
        self._database.write_and_pause(absent_owners.delete().where(absent_owners.c.owner.in_(requests)))
        self._database.scrub(*dict.fromkeys(column.table for column in self._owners), blobs)

    def probe(self) -> None:
        """Raises if the database cannot grow."""
        owner = new_id()
        with self._database.transaction(blobs.delete().where(blobs.c.owner == owner)) as connection:
            write_blob(connection, owner, "probe", io.BytesIO(os.urandom(_PROBE_BYTES)))


def _in_groups(pieces: Iterable[Mapping[Any, Any]]) -> Iterator[list[tuple[str, str, int]]]:
    """The pieces' keys, in groups that are small enough to delete in one short transaction."""
    keys = []
    size = 0
    for piece in pieces:
        keys.append((piece["owner"], piece["name"], piece["piece"]))
        size += piece["size"]
        if size >= _PIECE_BYTES or len(keys) == _PIECES_AT_ONCE:
            yield keys
            keys = []
            size = 0
    if keys:
        yield keys


def _split(owner: str, name: str, blob: Blob, take: Callable[[_Piece], object]) -> None:
    """Pass a blob to `take`, a piece at a time.

    Arrays are laid end to end in NumPy's .npy format, after one that lists their names.
    """
    numbers = count()
    writer = _PieceWriter(
        lambda data: take({"owner": owner, "name": name, "piece": next(numbers), "data": data})
    )
    with io.BufferedWriter(writer, _PIECE_BYTES) as stream:
        if isinstance(blob, Mapping):
            for array in (np.array(list(blob), np.str_), *blob.values()):
                write_array(stream, np.asarray(array), allow_pickle=False)
        else:
            shutil.copyfileobj(blob, stream, _PIECE_BYTES)


class _PieceWriter(io.RawIOBase):
    def __init__(self, take: Callable[[bytes], object]) -> None:
        self._take = take

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        piece = bytes(data[:_PIECE_BYTES])
        self._take(piece)
        return len(piece)


class _PieceReader(io.RawIOBase):
    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces = pieces
        self._piece = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if size := self._piece.readinto(buffer):
            return size
        self._piece = io.BytesIO(next(self._pieces, b""))
        return self._piece.readinto(buffer)
