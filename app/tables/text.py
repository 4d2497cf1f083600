"""Bytes in any usual encoding, as UTF-8."""

import chardet

from models.errors import BadInput

# A table has too few words to tell old code pages apart: given the choice, "Réa" comes out as Japanese.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


def as_utf8(data: bytes, field: str = "file") -> bytes:
    if data.isascii() and b"\0" not in data[:2]:
        return data
    encoding = chardet.detect(data, max_bytes=len(data), include_encodings=_ENCODINGS)["encoding"]
    try:
        return data.decode(encoding or "utf-8").encode()
    except UnicodeError:
        raise BadInput(f"The {field} is not text in a known encoding. Save it as UTF-8.", field) from None
