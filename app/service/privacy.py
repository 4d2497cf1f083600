"""Keeping small groups of past patients from callers who may not read the cohort."""

from copy import deepcopy
from typing import TypeVar, cast

from bedside.evaluation.report import Evaluation
from bedside.results import Path, Result, Rule, Withheld

Group = TypeVar("Group", Path, Rule)


def withhold_small_groups(result: Result, smallest_group: int) -> Result:
    """A path that few patients meet describes those patients, and gives away their outcomes."""
    shown = result.copy()
    if "paths" in result:
        shown["paths"] = _withhold(result["paths"], smallest_group)
    if "rules" in result:
        shown["rules"] = _withhold(result["rules"], smallest_group)
    return shown


def _withhold(groups: list[Group | Withheld], smallest: int) -> list[Group | Withheld]:
    mark: Withheld = {"withheld": True, "reason": f"Fewer than {smallest} past patients meet it."}
    # A stored result is whole; only the copies that are shown hold marks.
    whole = cast(list[Group], groups)
    return [mark if sum(group["counts"].values()) < smallest else group for group in whole]


def without_small_groups(evaluation: Evaluation, smallest_group: int) -> Evaluation:
    shown = deepcopy(evaluation)
    for method in shown["methods"]:
        method["subgroups"] = [group for group in method["subgroups"] if group["patients"] >= smallest_group]
    return shown
