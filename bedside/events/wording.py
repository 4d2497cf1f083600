"""A definition in words."""

from bedside.data import Take, window_text

_PHRASES: dict[Take, str] = {
    "last": "Latest {}",
    "first": "First {}",
    "min": "Lowest {}",
    "max": "Highest {}",
    "mean": "Mean {}",
    "sum": "Total {}",
    "change": "Change in {}",
    "count": "Number of {} records",
    "any": "Any {}",
    "hours_since": "Hours since the last {}",
}


def definition_text(thing: str, take: Take, within: str) -> str:
    """A phrase such as "Lowest pH in the past 24 hours"."""
    phrase = _PHRASES[take].format(thing)
    return (
        phrase if within == "ever" and take in ("last", "hours_since") else f"{phrase} {window_text(within)}"
    )
