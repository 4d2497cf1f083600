"""Lists, pairs and numbers as people type them into one field."""

import re
from collections.abc import Mapping

from app.web.forms import Form
from bedside.data import quote
from bedside.errors import BadInput

# A level such as `>=7` holds an equals sign, so one with a space before it is tried first.
_PAIRS = re.compile(r"(.*?\S)\s+=\s*(.*)"), re.compile(r"([^=]+)=([^=]*)")


def number_of(text: str, field: str) -> float | None:
    return Form({field: text}).number(field)


def lines_of(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def marks_of(text: str) -> list[str]:
    return [mark.strip() for mark in text.split(";") if mark.strip()]


def pairs_text(pairs: Mapping[str, str]) -> str:
    return "\n".join(f"{key} = {value}".rstrip() for key, value in pairs.items())


def pairs_of(text: str, field: str) -> dict[str, str]:
    """A line with nothing after its equals sign says nothing."""
    pairs: dict[str, str] = {}
    for line in lines_of(text):
        match = next(filter(None, (pattern.fullmatch(line) for pattern in _PAIRS)), None)
        if match is None:
            raise BadInput(f"Write {quote(line)} with an equals sign, as in “F = female”.", field)
        key = match[1].strip()
        value = match[2].strip()
        if value and pairs.setdefault(key, value) != value:
            raise BadInput(f"{quote(key)} is on two lines. Keep one.", field)
    return pairs
