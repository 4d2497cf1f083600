"""FHIR's coded elements, read tolerantly: one of the wrong shape is as good as none."""

from app.http.elements import Element, child, children, text
from bedside.data import normalise_code


def codes(element: Element, name: str) -> list[str]:
    """A CodeableConcept's codings, each as `system|code` in its standard spelling."""
    codings = children(child(element, name), "coding")
    return [
        normalise_code(f"{each.get('system')}|{each['code']}")
        for each in codings
        if each.get("code") is not None
    ]


def is_masked(resource: Element) -> bool:
    """Whether its security labels say that something was taken out of it."""
    labels = children(child(resource, "meta"), "security")
    return any(label.get("code") in ("REDACTED", "MASKED") for label in labels)


def words(element: Element, name: str, field: str) -> list[str]:
    """One `field` of each coding of a CodeableConcept, then its text. Older servers send text alone."""
    concepts = children(element, name)
    found = [text(coding, field) for concept in concepts for coding in children(concept, "coding")]
    found += [text(concept, "text") for concept in concepts]
    return [word for word in (*found, text(element, name)) if word]
