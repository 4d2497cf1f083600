"""The base of every value that users write or that is stored as JSON."""

from pydantic import BaseModel, ConfigDict


class Value(BaseModel):
    """Frozen, and valid once built. A misspelt field is an error, not a silent default."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)
