"""Which rows belong together: a patient's, or a site's."""

from dataclasses import dataclass

import numpy as np

from bedside.data.cohort import MAX_NAMED_SITES, MIN_PATIENT_IDS, Cohort
from bedside.data.names import suggestion
from bedside.data.types import Ints
from bedside.data.words import mentions, plain_words
from bedside.errors import BadInput

_MIN_ROWS_PER_SITE = 20


@dataclass(frozen=True, eq=False)
class Grouping:
    """A column whose rows belong together, and each row's group, numbered from 0 with no holes."""

    name: str
    codes: Ints
    # The cohort knows that these are its patients.
    is_patients: bool = False

    @property
    def count(self) -> int:
        """The number of groups."""
        return int(self.codes.max()) + 1

    @property
    def is_sites(self) -> bool:
        """Whether the groups are sites, which a report may list, rather than patients, which it may not."""
        sizes = np.bincount(self.codes)
        # A blank is a group of one.
        sizes = sizes[sizes > 1]
        words = plain_words(self.name)
        if not len(sizes) or self.is_patients or mentions("person", words):
            return False
        if mentions("site", words.removesuffix("id")):
            return len(sizes) <= MAX_NAMED_SITES
        # Small groups may be families, which a report may not list either.
        return len(sizes) < MIN_PATIENT_IDS and bool(np.median(sizes) > _MIN_ROWS_PER_SITE)

    def take(self, rows: Ints) -> "Grouping":
        return Grouping(self.name, np.unique(self.codes[rows], return_inverse=True)[1], self.is_patients)


def choose_grouping(cohort: Cohort, name: str | None) -> Grouping | None:
    """The grouping by the named column, or else the cohort's own. A blank row is a group by itself."""
    schema = cohort.schema
    name = name or schema.group or cohort.fold_group
    if name is None:
        return None
    if name == schema.group and cohort.group is not None:
        cells = cohort.group.astype(np.float64)
    elif name in cohort.groups:
        cells = cohort.groups[name].astype(np.float64)
    elif name in schema.columns:
        cells = cohort.values[:, schema.columns[name]]
    elif name in schema.ignored:
        raise BadInput(f"{name!r} does not divide the rows into groups. Choose a column that does.", "group")
    else:
        remedy = suggestion(name, [*cohort.groups, *schema.columns])
        raise BadInput(f"The cohort has no column {name!r} to group the folds by. {remedy}", "group")
    codes = np.unique(cells, return_inverse=True, equal_nan=False)[1]
    is_id = name == schema.group or name in schema.repeating_ids
    return Grouping(name, codes, is_id and cohort.names_patients(name, int(codes.max()) + 1))


def patients_of(cohort: Cohort, chosen: Grouping | None) -> Grouping | None:
    """The grouping that tells patients apart: the chosen one, or the cohort's own if that one is by site."""
    if chosen and not chosen.is_sites:
        return chosen
    own = choose_grouping(cohort, None)
    return own if own and not own.is_sites else None
