"""The one way to compile a function.

A `borrowing` kernel does no reference counting, which can take half the time of a loop that slices or calls.
"""

import hashlib
import os
import re
import tempfile
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs

Function = TypeVar("Function", bound=Callable[..., Any])

_ROOT = Path(__file__).parents[2]
_SETTING = threading.Lock()
_KERNEL_IMPORT = re.compile(r"^from (bedside\.kernels\.[\w.]+) import", re.MULTILINE)
# Kernels take their constants from here, and Numba freezes a constant as it compiles.
_TYPES = "bedside.data.types"


def kernel(function: Function) -> Function:
    """Compile on first use, release the GIL, and keep the machine code on disk."""
    return _compile(function, inline="never")


def inlined(function: Function) -> Function:
    """A kernel for inner loops, where a call's reference counting would cost more than the work."""
    return _compile(function, inline="always")


def _compile(function: Function, inline: str) -> Function:
    folder = _cache_folder(function.__module__)
    wrap = numba.njit(nogil=True, cache=folder is not None, error_model="numpy", inline=inline)
    # Numba reads this only as it wraps the function, so the host's own setting is put back at once.
    with _SETTING:
        hosts = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = folder or ""
        try:
            return cast(Function, wrap(function))
        finally:
            numba.config.CACHE_DIR = hosts


@cache
def _cache_folder(module: str) -> str | None:
    """Nothing, on a read-only disk: Numba's own fallback folder would not be keyed on the sources."""
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("bedside"))
    folder /= _source_digest(module) + _source_digest(_TYPES)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return str(folder)


@cache
def _source_digest(module: str) -> str:
    """Cover every kernel that the module can call: Numba alone misses a change in a callee's file."""
    source = _ROOT.joinpath(*module.split(".")).with_suffix(".py").read_text(encoding="utf-8")
    imported = [_source_digest(name) for name in _KERNEL_IMPORT.findall(source)]
    return hashlib.sha256("".join([source, *imported]).encode()).hexdigest()[:16]


def borrowing(function: Function) -> Function:
    """A kernel that cannot allocate. It must call none that returns a new array: nothing would free it."""
    return _with_runtime(kernel(function), False)


def allocating(function: Function) -> Function:
    """An ordinary kernel that a borrowing one calls. Left to itself, it would take after its caller."""
    return _with_runtime(kernel(function), True)


def _with_runtime(compiled: Function, counts_references: bool) -> Function:
    cast(Any, compiled).targetoptions["_nrt"] = counts_references
    return compiled
