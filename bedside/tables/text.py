"""Bytes in any encoding, as UTF-8."""

import codecs

import chardet

from bedside.errors import BadInput

# A table has too few words to tell old code pages apart: given the choice, "Réa" comes out as Russian.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


def guess_encoding(data: bytes) -> str:
    if data.isascii() and b"\0" not in data[:2]:
        return "utf-8"
    guess = chardet.detect(data, max_bytes=len(data), include_encodings=_ENCODINGS)["encoding"]
    return codecs.lookup(guess or "utf-8").name


def as_utf8(data: bytes, field: str = "file", encoding: str | None = None) -> bytes:
    encoding = encoding or guess_encoding(data)
    if encoding == "utf-8" and data.isascii():
        return data
    try:
        return data.decode(encoding).removeprefix("\ufeff").encode()
    except UnicodeError:
        remedy = "Save it as UTF-8, or state its encoding" if field == "file" else "Save it as UTF-8"
        raise BadInput(f"The {field} is not text in {encoding}. {remedy}.", field) from None
