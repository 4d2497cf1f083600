"""Files and arrays as streams of rows: neither database takes a gigabyte in one cell."""

import io
import shutil
from collections.abc import Iterator, Mapping
from itertools import count
from typing import IO, Any, TypeAlias

import numpy as np
from numpy.lib.format import read_array, write_array
from sqlalchemy import Connection, Table, select

from bedside.arrays import Arrays
from models.database import Database
from models.errors import NotFound

Blob: TypeAlias = Arrays | IO[bytes]

_PIECE_BYTES = 4 << 20


def write_blob(connection: Connection, table: Table, owner: str, name: str, blob: Blob) -> None:
    """Arrays are laid end to end in NumPy's .npy format, after one that lists their names."""
    with io.BufferedWriter(_PieceWriter(connection, table, owner, name), _PIECE_BYTES) as stream:
        if isinstance(blob, Mapping):
            for array in (np.array(list(blob), np.str_), *blob.values()):
                write_array(stream, np.asarray(array), allow_pickle=False)
        else:
            shutil.copyfileobj(blob, stream, _PIECE_BYTES)


def read_pieces(database: Database, table: Table, owner: str, name: str) -> Iterator[bytes]:
    blob = (table.c.owner == owner, table.c.name == name)
    pieces = database.read(select(table.c.piece).where(*blob))
    for piece in range(max(len(pieces), 1)):
        rows = database.read(select(table.c.data).where(*blob, table.c.piece == piece))
        if not rows:
            raise NotFound(f"{owner} has been deleted.")
        yield rows[0]["data"]


def read_arrays(database: Database, table: Table, owner: str, name: str) -> Arrays:
    stream = io.BufferedReader(_PieceReader(read_pieces(database, table, owner, name)))
    return {key: read_array(stream) for key in read_array(stream).tolist()}


class _PieceWriter(io.RawIOBase):
    def __init__(self, connection: Connection, table: Table, owner: str, name: str) -> None:
        self._connection, self._table = connection, table
        self._blob = {"owner": owner, "name": name}
        self._pieces = count()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        piece = bytes(data[:_PIECE_BYTES])
        self._connection.execute(
            self._table.insert(), {**self._blob, "piece": next(self._pieces), "data": piece}
        )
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
