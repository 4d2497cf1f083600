"""The base types: names for the arrays that pass between modules, and the base of every JSON value."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
# Sets of cohort rows, 64 rows to a word along the last axis.
Bits: TypeAlias = NDArray[np.uint64]
# Discrete states of variables, with UNKNOWN for a blank.
States: TypeAlias = NDArray[np.int16]
# Plain numeric arrays by name: the only form in which anything learnt is stored.
Arrays: TypeAlias = Mapping[str, NDArray[Any]]

UNKNOWN = -1


def nest(prefix: str, arrays: Arrays) -> Arrays:
    """Name one part's arrays so that they can be stored beside another's."""
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def unnest(prefix: str, arrays: Arrays) -> Arrays:
    start = f"{prefix}/"
    return {name.removeprefix(start): array for name, array in arrays.items() if name.startswith(start)}


class Value(BaseModel):
    """Frozen, and valid once built. A misspelt field is an error, not a silent default."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)
