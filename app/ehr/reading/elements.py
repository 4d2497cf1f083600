"""Reading FHIR's JSON tolerantly: an element of the wrong shape is as good as none."""

from typing import Any, TypeAlias

Element: TypeAlias = dict[str, Any]


def child(element: Element, name: str) -> Element:
    value = element.get(name)
    return value if isinstance(value, dict) else {}


def children(element: Element, name: str) -> list[Element]:
    values = element.get(name)
    if isinstance(values, list):
        return [value for value in values if isinstance(value, dict)]
    return [values] if isinstance(values, dict) else []


def text(element: Element, name: str) -> str:
    value = element.get(name)
    return value if isinstance(value, str) else ""


def codes(element: Element, name: str) -> list[str]:
    """A CodeableConcept's codings, each as `system|code`."""
    return [f"{each.get('system')}|{each.get('code')}" for each in children(child(element, name), "coding")]


def words(element: Element, name: str, field: str) -> list[str]:
    """One `field` of each coding of a CodeableConcept, then its text. Older servers send text alone."""
    concept = child(element, name)
    found = [text(coding, field) for coding in children(concept, "coding")]
    return [word for word in (*found, text(concept, "text"), text(element, name)) if word]
