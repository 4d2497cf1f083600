"""Values as JSON, the same in the database and in a response."""

from collections.abc import Mapping
from typing import Any, TypeVar, cast

import orjson
from pydantic_core import to_json

_OPTIONS = (
    orjson.OPT_UTC_Z
    | orjson.OPT_NON_STR_KEYS
    | orjson.OPT_PASSTHROUGH_DATACLASS
    | orjson.OPT_PASSTHROUGH_SUBCLASS
)
Mapped = TypeVar("Mapped", bound=Mapping[str, Any])


class _Encoded(dict[str, Any]):
    json: orjson.Fragment


def encode(value: Any) -> bytes:
    """NaN becomes null. Plain data takes orjson a third of the time that it takes Pydantic."""
    return orjson.dumps(value, fragment, _OPTIONS)


def fragment(value: Any) -> orjson.Fragment:
    """For what orjson cannot take, such as a Pydantic model, or a caller's whole number of any length."""
    return value.json if type(value) is _Encoded else orjson.Fragment(to_json(value, inf_nan_mode="null"))


def encoded_once(finished: Mapped) -> Mapped:
    """The same mapping, for one that will be both stored and sent. Copy it to change it."""
    copy = _Encoded(finished)
    copy.json = orjson.Fragment(encode(finished))
    return cast(Mapped, copy)
