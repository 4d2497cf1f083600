"""Keeping the rows that a split cannot place from biasing the groups that it makes."""

from bedside.data import Floats, Ints
from bedside.kernels.compile import inlined


@inlined
def carry_down(masses: Floats, before: Ints, known: Ints, kept: Ints, after: Floats) -> None:
    """Work out how many patients of each class a branch stands for, from its parent's `masses`.

    The parent has `before` rows of each class, `known` of them have the tested value, and `kept` take the
    branch. The blank rows follow the known rows of their own class, so being blank is no finding.
    """
    overall = kept.sum() / max(1, known.sum())
    for outcome in range(len(masses)):
        if before[outcome]:
            # One patient of any class steadies the share, and gives one to a class that is always blank.
            share = (kept[outcome] + overall) / (known[outcome] + 1)
            placed = kept[outcome] + (before[outcome] - known[outcome]) * share
            after[outcome] = masses[outcome] * placed / before[outcome]
        else:
            after[outcome] = masses[outcome] * overall


@inlined
def rows_per_mass(masses: Floats, counts: Ints) -> float:
    """The factor that turns masses into as many patients as were really counted."""
    total = masses.sum()
    return float(counts.sum() / total) if total else 0.0
