"""Bytes in any usual encoding, as UTF-8."""

import re

import chardet

from bedside.errors import BadInput

# A table has too few words to tell old code pages apart: given the choice, "Réa" comes out as Japanese.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_SAMPLE_BYTES = 1_000_000
# An accent sits among plain letters. A word with none is another script, which Windows-1252 would garble.
_WORD_WITHOUT_LATIN = rb"(?<![A-Za-z\x80-\xff])[\x80-\x9f\xa1-\xff]{2,}(?![A-Za-z\x80-\xff])"


def as_utf8(data: bytes, field: str = "file") -> bytes:
    if data.isascii() and b"\0" not in data[:2]:
        return data
    encoding = chardet.detect(data, max_bytes=len(data), include_encodings=_ENCODINGS)["encoding"]
    unreadable = BadInput(
        f"The {field} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.", field
    )
    if encoding == "Windows-1252" and _is_another_script(data[:_SAMPLE_BYTES]):
        raise unreadable
    try:
        return data.decode(encoding or "utf-8").encode()
    except UnicodeError:
        raise unreadable from None


def _is_another_script(data: bytes) -> bool:
    foreign = sum(map(len, re.findall(_WORD_WITHOUT_LATIN, data)))
    return 2 * foreign > len(re.findall(rb"[\x80-\xff]", data))
