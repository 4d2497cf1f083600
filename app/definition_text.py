"""What a defined value is, over what time and from how many results, in a clinician's words.

Forms, answers, notes, cards and the terminal all use these. Nothing here is escaped.
"""

from bedside.data import TAKES_OF_OCCURRENCE, Definition, Take, counted, window_text

_TAKES: dict[Take, str] = {
    "last": "latest",
    "first": "first",
    "min": "lowest",
    "max": "highest",
    "mean": "mean",
    "sum": "total",
    "change": "change",
    "count": "number",
    "any": "any",
    "hours_since": "hours since the latest",
}
_NOUNS = {
    "condition": "diagnosis record",
    "medication": "order",
    "administration": "dose",
    "encounter": "encounter",
}


def meaning_text(definition: Definition) -> str:
    """A phrase such as "lowest in the past 24 hours", or empty for a value with no window."""
    if not definition.within:
        return ""
    take = definition.take or "last"
    phrase = f"{_TAKES[take]} {window_text(definition.within)}"
    return f"{phrase}, latest less first" if take == "change" else phrase


def tally_text(definition: Definition, events: int, dropped: int = 0, within: str | None = None) -> str:
    """A phrase such as "lowest of 31 results in the past 24 hours". `within` is the window that was used."""
    take = definition.take or "last"
    noun = _noun(definition)
    if not events:
        phrase = f"no {noun}"
    elif take in ("count", "any"):
        phrase = counted(events, noun)
    elif events == 1:
        phrase = f"hours since the only {noun}" if take == "hours_since" else f"the only {noun}"
    else:
        phrase = f"{_TAKES[take]} {'over' if take == 'change' else 'of'} {counted(events, noun)}"
    phrase += f" {window_text(within or definition.within or 'ever')}"
    return f"{phrase}, leaving out {dropped:,} that could not be used" if dropped else phrase


def _noun(definition: Definition) -> str:
    """What one of a variable's events is called."""
    binding = definition.fhir
    for source, noun in _NOUNS.items():
        if binding and getattr(binding, source):
            return noun
    is_result = (binding and binding.observation) or definition.take not in TAKES_OF_OCCURRENCE
    return "result" if is_result else "record"
