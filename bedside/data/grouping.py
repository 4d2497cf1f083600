"""Which rows belong together: a patient's, or a site's."""

import re
from dataclasses import dataclass

import numpy as np

from bedside.data.cohort import Cohort
from bedside.data.names import suggestion
from bedside.data.types import Ints
from bedside.errors import BadInput

_MAX_NAMED_SITES = 100
_MAX_SITES = 29
_MIN_ROWS_PER_SITE = 20
_PLACE = re.compile(
    r"(?<![a-z])(site|cent(er|re)|hospital|clinic|practice|institution|ward|region|country)(id)?(?![a-z])",
    re.IGNORECASE,
)
_PERSON = re.compile(r"patient|subject|participant|person|(?<![a-z])(pat|pt|mrn|pid)(?![a-z])", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Grouping:
    """A column whose rows belong together, and each row's group, numbered from 0 with no holes."""

    name: str
    codes: Ints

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
        if not len(sizes) or _PERSON.search(self.name):
            return False
        if _PLACE.search(self.name):
            return len(sizes) <= _MAX_NAMED_SITES
        return len(sizes) <= _MAX_SITES and bool(np.median(sizes) > _MIN_ROWS_PER_SITE)

    def take(self, rows: Ints) -> "Grouping":
        return Grouping(self.name, np.unique(self.codes[rows], return_inverse=True)[1])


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
    return Grouping(name, np.unique(cells, return_inverse=True, equal_nan=False)[1])


def patients_of(cohort: Cohort, chosen: Grouping | None) -> Grouping | None:
    """The grouping that tells patients apart: the chosen one, or the cohort's own if that one is by site."""
    if chosen and not chosen.is_sites:
        return chosen
    own = choose_grouping(cohort, None)
    return own if own and not own.is_sites else None
