"""What a value from a record is, over what time, and from how many results, in words."""

from app.phrases import recorded_text
from bedside.data import Take, Variable, counted, window_text
from bedside.fhir import Found, Tally

_NOUNS = {
    "observation": "result",
    "condition": "diagnosis record",
    "medication": "order",
    "procedure": "procedure record",
    "encounter": "encounter",
    "administration": "dose",
}
# Each reads before "12 results in this stay".
_OF_SEVERAL: dict[Take, str] = {
    "last": "latest of",
    "first": "first of",
    "min": "lowest of",
    "max": "highest of",
    "mean": "mean of",
    "sum": "total of",
    "change": "last less first of",
    "count": "number of",
    "any": "any of",
    "hours_since": "hours since the last of",
}


def rule_text(variable: Variable) -> str:
    """How a variable with a window is computed, such as "Lowest of the results in the past 24 hours"."""
    rule = f"{_OF_SEVERAL[variable.take or 'last']} the {_noun(variable)}s {_window(variable)}"
    return rule.capitalize()


def found_text(variable: Variable, found: Found, remark: str = "") -> str:
    """The value, with what it was computed from, its date, or the list that it is absent from."""
    if found.tally:
        origin = tally_text(variable, found.tally)
    elif found.source:
        origin = found.date or ""
    else:
        origin = (
            f"not among the {'medications' if variable.fhir and variable.fhir.medication else 'diagnoses'}"
        )
    asides = "; ".join(filter(None, [origin, remark]))
    return recorded_text(found.value, variable.unit) + (f" ({asides})" if asides else "")


def tally_text(variable: Variable, tally: Tally) -> str:
    """A phrase such as "lowest of 31 results in the past 24 hours"."""
    take = variable.take or "last"
    noun = _noun(variable)
    events = f"the {noun}s" if tally.events is None else counted(tally.events, noun)
    if take in ("count", "any"):
        phrase = (
            f"no {noun}" if tally.events == 0 else f"at least one {noun}" if tally.events is None else events
        )
    elif tally.events == 1 and take != "hours_since":
        phrase = f"the only {noun}"
    else:
        phrase = f"{_OF_SEVERAL[take]} {events}"
    phrase += f" {_window(variable)}"
    if take == "last" and tally.hours_since is not None:
        phrase += f", {_age_text(tally.hours_since)}"
    return phrase + (f"; {tally.dropped:,} more could not be used" if tally.dropped else "")


def _noun(variable: Variable) -> str:
    return _NOUNS[variable.fhir.source if variable.fhir else "observation"]


def _window(variable: Variable) -> str:
    return window_text(variable.within or "ever")


def _age_text(hours: float) -> str:
    if hours < 1:
        return "under an hour old"
    return f"{counted(round(hours), 'hour') if hours < 48 else counted(round(hours / 24), 'day')} old"
