"""Kernels with no reference counting, which can take half the time of a loop that slices or calls."""

from typing import Any, cast

from bedside.kernels.compile import Function, kernel


def borrowing(function: Function) -> Function:
    """A kernel that cannot allocate. It must call none that returns a new array: nothing would free it."""
    return _with_runtime(kernel(function), False)


def allocating(function: Function) -> Function:
    """An ordinary kernel that a borrowing one calls. Left to itself, it would take after its caller."""
    return _with_runtime(kernel(function), True)


def _with_runtime(compiled: Function, counts_references: bool) -> Function:
    cast(Any, compiled).targetoptions["_nrt"] = counts_references
    return compiled
