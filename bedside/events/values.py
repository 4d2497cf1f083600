"""A variable's values, for a cohort or for one patient: each is a number, a text or unknown."""

from collections.abc import Iterable, Sequence
from math import isnan, nan
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bedside.data import Flags, Floats

# Each is a `str`, or None.
Texts: TypeAlias = NDArray[np.object_]

_NO_YES = np.array(["no", "yes", None], object)


class Values(NamedTuple):
    """One value for each row. Where there is a text, the number is NaN; an unknown value has neither."""

    numbers: Floats
    texts: Texts | None = None

    @classmethod
    def of(cls, values: Iterable[float | str | None]) -> Self:
        """The values in a list, such as `[72.5, None]` or `["female"]`."""
        listed = list(values)
        numbers = np.array(
            [nan if value is None or isinstance(value, str) else value for value in listed], float
        )
        texts = [value if isinstance(value, str) else None for value in listed]
        return cls(numbers, np.array(texts, object) if any(texts) else None)

    @classmethod
    def of_levels(cls, places: Floats, levels: Sequence[str]) -> Self:
        """The level at each place, and unknown for NaN."""
        texts = np.array([*levels, None], object)[np.nan_to_num(places, nan=-1).astype(np.intp)]
        return cls(np.full(len(places), nan), texts)

    @classmethod
    def of_truths(cls, truths: Floats) -> Self:
        """`yes` for each 1, `no` for each 0, and unknown for NaN."""
        return cls(np.full(len(truths), nan), _NO_YES[np.where(np.isnan(truths), 2, truths).astype(np.intp)])

    @property
    def is_known(self) -> Flags:
        has_number = ~np.isnan(self.numbers)
        return has_number if self.texts is None else has_number | self.texts.astype(bool)

    def at(self, row: int) -> float | str | None:
        """One row's value."""
        if self.texts is not None and self.texts[row]:
            return str(self.texts[row])
        number = float(self.numbers[row])
        return None if isnan(number) else number
