"""FHIR's coded elements, read tolerantly: one of the wrong shape is as good as none."""

from functools import lru_cache

from bedside.data import MAX_CODE_LENGTH, normalise_code
from bedside.elements import Element, child, children, text

_CACHED_CODES = 4096
# Longer than any code that a binding can list.
_MAX_LENGTH = 2 * MAX_CODE_LENGTH


def codes(element: Element, name: str) -> list[str]:
    """A CodeableConcept's codings, each as `system|code` in its standard spelling."""
    return codes_of(child(element, name))


def codes_of(concept: Element) -> list[str]:
    found = []
    for coding in children(concept, "coding"):
        if (code := coding.get("code")) is not None:
            found.append(_normalised(f"{coding.get('system')}|{code}"[:_MAX_LENGTH]))
    return found


_normalised = lru_cache(_CACHED_CODES)(normalise_code)


def concepts(element: Element, name: str) -> list[Element]:
    """The CodeableConcepts under a name. Older servers send text alone."""
    written = text(element, name)
    return [{"text": written}] if written else children(element, name)


def is_masked(resource: Element) -> bool:
    """Whether its security labels say that something was taken out of it."""
    labels = children(child(resource, "meta"), "security")
    return any(label.get("code") in ("REDACTED", "MASKED") for label in labels)


def words(element: Element, name: str, field: str) -> list[str]:
    """One `field` of each coding of a CodeableConcept, then its text."""
    given = concepts(element, name)
    found = [text(coding, field) for concept in given for coding in children(concept, "coding")]
    return [word for word in (*found, *(text(concept, "text") for concept in given)) if word]
