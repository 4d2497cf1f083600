"""Which tests are slow: those whose code, fixtures or helpers start a process or a server."""

import inspect
from functools import cache

# Code that uses one of these modules, or anything defined in one, starts a process or a server.
_STARTERS = (
    "subprocess",
    "multiprocessing",
    "playwright",
    "uvicorn",
    "app.main",
    "app.service.bedside",
)


def is_slow(test):
    return starts_process(test.function) or any(starts_process(each.func) for each in _fixtures(test))


def has_own_process(test):
    """Whether the test or its file starts a process, beside those that the whole session shares."""
    own = [each.func for each in _fixtures(test) if each.scope != "session"]
    return any(map(starts_process, [test.function, *own]))


@cache
def starts_process(function):
    """Whether the function names a starter, itself or through the tests' own functions and classes."""
    waiting = [function]
    visited = set()
    while waiting:
        value = waiting.pop()
        if id(value) in visited:
            continue
        visited.add(id(value))
        module = _module_name(value)
        if any(f"{module}.".startswith(f"{starter}.") for starter in _STARTERS):
            return True
        if module.startswith("tests."):
            waiting += _named_by(value)
    return False


def _fixtures(test):
    # pytest has no public way to reach a test's fixture functions before it runs.
    return [each for overrides in test._fixtureinfo.name2fixturedefs.values() for each in overrides]


def _module_name(value):
    if inspect.ismodule(value):
        return value.__name__
    return (value.__module__ or "") if inspect.isclass(value) or inspect.isfunction(value) else ""


def _named_by(value):
    """A class's bases and methods, or the globals that a function uses."""
    if inspect.isclass(value):
        return [*value.__bases__, *vars(value).values()]
    if not inspect.isfunction(value):
        return []
    function = inspect.unwrap(value)
    names = _names_in(function.__code__)
    used = [function.__globals__[name] for name in names & function.__globals__.keys()]
    attributes = [vars(each).get(name) for each in used if inspect.ismodule(each) for name in names]
    return used + attributes


def _names_in(code):
    nested = (_names_in(each) for each in code.co_consts if inspect.iscode(each))
    return set(code.co_names).union(*nested)
