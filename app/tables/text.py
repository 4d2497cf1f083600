"""Bytes in any usual encoding, as UTF-8."""

from codecs import BOM_UTF8

from charset_normalizer import from_bytes

from models.errors import BadInput

# A table has too few words to tell a hundred code pages apart. These are the ones that Windows and Excel write.
_ENCODINGS = [
    *("utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"),
    *("cp1252", "cp1250", "cp1251", "cp932", "cp949", "gb18030"),
]


def as_utf8(data: bytes, field: str = "file") -> bytes:
    if data.isascii() and b"\0" not in data:
        return data
    match = from_bytes(data, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    if match is None:
        raise BadInput(f"The {field} is not text in a known encoding. Save it as UTF-8.", field)
    return str(match).encode().removeprefix(BOM_UTF8)
