"""Reading another system's JSON tolerantly: an element of the wrong shape is as good as none."""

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
