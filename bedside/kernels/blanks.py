"""Allowing for rows that are blank in a tested variable, so that they do not bias the groups of a split."""

from bedside.data import Floats, Ints
from bedside.kernels.compile import inlined


@inlined
def allocate_blanks(
    expected: Floats, parent_counts: Ints, known_counts: Ints, branch_counts: Ints, branch_expected: Floats
) -> None:
    """Fill `branch_expected` with a branch's expected class counts, had no tested value been blank.

    Blank rows are shared between the branches like the known rows of their own class: values are taken to be
    missing at random given the class. `expected` is the parent's expected counts. Of the parent's rows,
    `known_counts` have the tested value and `branch_counts` take the branch.
    """
    overall_share = branch_counts.sum() / max(1, known_counts.sum())
    for outcome in range(len(expected)):
        if parent_counts[outcome]:
            # A prior of one patient at the overall share also covers a class that is always blank.
            share = (branch_counts[outcome] + overall_share) / (known_counts[outcome] + 1)
            allocated = branch_counts[outcome] + (parent_counts[outcome] - known_counts[outcome]) * share
            branch_expected[outcome] = expected[outcome] * allocated / parent_counts[outcome]
        else:
            branch_expected[outcome] = expected[outcome] * overall_share


@inlined
def scale_to_counts(expected: Floats, counts: Ints) -> float:
    """The factor that makes the expected counts sum to the number of rows observed."""
    total = expected.sum()
    return float(counts.sum() / total) if total else 0.0
