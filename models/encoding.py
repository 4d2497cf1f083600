"""Values as JSON."""

from typing import Any

import orjson
from pydantic_core import to_json

_OPTIONS = orjson.OPT_UTC_Z | orjson.OPT_NON_STR_KEYS | orjson.OPT_PASSTHROUGH_DATACLASS


def encode(value: Any) -> bytes:
    """NaN becomes null. Plain data takes orjson a third of the time that it takes Pydantic."""
    return orjson.dumps(value, encoded, _OPTIONS)


def encoded(value: Any) -> orjson.Fragment:
    """For what orjson cannot take, such as a Pydantic model, or a caller's whole number of any length."""
    return orjson.Fragment(to_json(value, inf_nan_mode="null"))
