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
    """The value as JSON, with NaN as null. On plain data, orjson takes a third of Pydantic's time."""
    return orjson.dumps(value, fragment, _OPTIONS)


def fragment(value: Any) -> orjson.Fragment:
    """The JSON of a value that orjson cannot encode, such as a Pydantic model or a very large integer."""
    return value.json if type(value) is _Encoded else orjson.Fragment(to_json(value, inf_nan_mode="null"))


def encoded_once(finished: Mapped) -> Mapped:
    """A copy that remembers its JSON, for a mapping that is both stored and sent. Do not change it."""
    copy = _Encoded(finished)
    copy.json = orjson.Fragment(encode(finished))
    return cast(Mapped, copy)
