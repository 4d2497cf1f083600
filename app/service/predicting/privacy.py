"""Keeping small groups of past patients from callers who may not read the cohort."""

from collections import defaultdict
from math import inf
from typing import cast

from bedside.data import Condition, Path, Result, Rule, Withheld


def withhold_small_groups(result: Result, smallest_group: int) -> Result:
    """Withhold each group that is small, or whose counts could be subtracted from another's to leave one.

    A stored result is whole. Only the copies that are shown hold marks.
    """
    paths = cast(list[Path], result.get("paths", []))
    rules = cast(list[Rule], result.get("rules", []))
    if not (paths or rules):
        return result
    groups = [*paths, *rules]
    cohort = result.get("rows", inf)
    rows_each = cohort / result["patients"] if "patients" in result else 1
    shown = _Shown(smallest_group, smallest_group * rows_each, cohort)
    marks = [shown.admit(group) for group in groups]

    # The rules that a patient with gaps could meet may together fill all but a few places of a larger group:
    # the cohort, a path, or the leaf that they share.
    ruled = list(range(len(paths), len(groups)))
    wholes = [cohort, *(_size(path) for path, mark in zip(paths, marks, strict=False) if not mark)]
    leaves: defaultdict[tuple[int, ...], list[int]] = defaultdict(list)
    for place, rule in zip(ruled, rules, strict=True):
        if "leaf_counts" in rule:
            leaves[tuple(rule["leaf_counts"].values())].append(place)
    pools: list[tuple[list[int], list[float]]] = [(routes, [sum(leaf)]) for leaf, routes in leaves.items()]
    for places, totals in [*pools, (ruled, wholes)]:
        sizes = {place: _size(groups[place]) for place in places if marks[place] is None}
        while len(sizes) > 1 and any(0 < whole - sum(sizes.values()) < shown.few_rows for whole in totals):
            smallest = min(sizes, key=sizes.__getitem__)
            marks[smallest] = shown.too_near
            del sizes[smallest]

    if not any(marks):
        return result
    withheld = result.copy()
    if paths:
        withheld["paths"] = [mark or path for mark, path in zip(marks, paths, strict=False)]
    if rules:
        withheld["rules"] = [mark or rule for mark, rule in zip(marks[len(paths) :], rules, strict=True)]
    return withheld


class _Shown:
    """The groups that one answer has shown so far."""

    def __init__(self, smallest: int, few_rows: float, cohort: float) -> None:
        """`few_rows` is what the `smallest` number of patients have on average."""
        self._smallest = smallest
        self.few_rows = few_rows
        self._cohort = cohort
        self._by_size: defaultdict[int, list[Path]] = defaultdict(list)
        self.too_small: Withheld = {
            "withheld": True,
            "reason": f"Fewer than {smallest} past patients meet it.",
        }
        self.too_near: Withheld = {
            "withheld": True,
            "reason": f"It differs from another group by fewer than {smallest} past patients.",
        }

    def admit(self, group: Path) -> Withheld | None:
        """The mark to show in the group's place, if it may not be shown."""
        size = _size(group)
        if group.get("patients", size) < self._smallest:
            return self.too_small
        pooled = sum(cast(Rule, group).get("leaf_counts", {}).values())
        nearby = (
            other
            for other_size, others in self._by_size.items()
            if 0 < abs(other_size - size) < self.few_rows
            for other in others
        )
        if any(0 < whole - size < self.few_rows for whole in (self._cohort, pooled)) or any(
            _may_nest(group, other) for other in nearby
        ):
            return self.too_near
        self._by_size[size].append(group)
        return None


def _size(group: Path) -> int:
    return sum(group["counts"].values())


def _may_nest(one: Path, other: Path) -> bool:
    """Whether, for all that the conditions and counts show, the smaller group lies within the larger."""
    smaller, larger = sorted((one, other), key=_size)
    return all(count <= larger["counts"][name] for name, count in smaller["counts"].items()) and not any(
        _exclude(first, second) for first in one["conditions"] for second in other["conditions"]
    )


def _exclude(one: Condition, other: Condition) -> bool:
    """Whether no patient could meet both."""
    if one["variable"] != other["variable"]:
        return False
    if one.get("missing", False) != other.get("missing", False):
        return True
    if "levels" in one and "levels" in other:
        return set(one["levels"]).isdisjoint(other["levels"])
    floor = max(one.get("above", -inf), other.get("above", -inf))
    return floor >= min(one.get("at_most", inf), other.get("at_most", inf))
