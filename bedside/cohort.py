"""Past patients as arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bedside.arrays import Floats, Ints
from bedside.schema import Schema
from bedside.support import Support


@dataclass(frozen=True, eq=False)
class Cohort:
    schema: Schema
    # (rows, variables), column-major. A category is the position of its level; a blank is NaN.
    values: Floats
    # (rows,): positions in `schema.outcome.classes`.
    outcomes: Ints
    # (rows,): each row's place among the file's data rows, from 0. Rows with no outcome leave holes.
    positions: Ints
    # Ignored columns whose cells repeat (a patient's number, a site), as codes, to group folds by.
    groups: Mapping[str, Ints] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.outcomes)

    @cached_property
    def class_counts(self) -> Ints:
        """A fold may lack a class altogether, so a count can be zero."""
        return np.bincount(self.outcomes, minlength=len(self.schema.outcome.classes))

    @cached_property
    def base_rates(self) -> Floats:
        """Each class's share of the rows; an absent class counts as half a patient, to stay above zero."""
        counts = np.maximum(self.class_counts, 0.5)
        rates: Floats = counts / counts.sum()
        return rates

    @cached_property
    def support(self) -> Support:
        return Support(self.values, self.schema.level_counts)

    def take(self, rows: Ints) -> "Cohort":
        """Some of the rows, under the same schema. Methods therefore learn nothing from its ranges."""
        return Cohort(
            self.schema,
            self.values.T.take(rows, axis=1).T,
            self.outcomes[rows],
            self.positions[rows],
            {name: codes[rows] for name, codes in self.groups.items()},
        )
