"""A formula in a clinician's words. Nothing here is escaped."""

import re
from collections.abc import Callable

from bedside.data import Variable, unit_text

# Longer than this, a formula is no use to read, and its inputs are named instead.
MAX_READABLE_LENGTH = 300

_TOKEN = re.compile(
    r"""(?P<text>'(?:[^']|'')*')
    | "(?P<name>(?:[^"]|"")*)"
    | (?P<number>(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)
    | (?P<word>not\s+(?:in|between)\b|\w+)
    | (?P<sign>[<>=!]=|<>|\S)""",
    re.VERBOSE | re.IGNORECASE,
)
_COMPARISONS = {
    ">=": "is at least",
    "<=": "is at most",
    ">": "is over",
    "<": "is under",
    "=": "is",
    "==": "is",
    "<>": "is not",
    "!=": "is not",
    "in": "is one of",
    "not in": "is not one of",
    "between": "is between",
    "not between": "is not between",
}
_WORDS = _COMPARISONS | {"*": "×", "-": "−", "true": "yes", "false": "no", "null": "unknown"}
_WORDS |= {"case": "(", "when": "if", "then": "then", "else": "otherwise", "end": ")"}
_WORDS |= {word: word for word in ("and", "or", "not")}


def formula_text(formula: str, find: Callable[[str], Variable | None]) -> str:
    """A formula with labels for names and words for comparisons, such as "Age is at least 18 years"."""
    tokens = list(_TOKEN.finditer(formula))
    keys = [" ".join(token[0].lower().split()) for token in tokens]
    words: list[str] = []
    variables: list[Variable | None] = []
    for place, (token, key) in enumerate(zip(tokens, keys, strict=True)):
        is_called = bool(token["word"]) and key not in _WORDS and keys[place + 1 : place + 2] == ["("]
        is_name = token["name"] is not None or (token["word"] and key not in _WORDS and not is_called)
        name = (token["name"] or token[0]).replace('""', '"')
        variables.append(variable := find(name) if is_name else None)
        if is_name:
            words.append(variable.title if variable else name)
        elif token["text"]:
            words.append("“" + token[0][1:-1].replace("''", "'") + "”")
        elif token["number"] and (compared := _compared_alone(keys, variables, place)):
            words.append(f"{token[0]} {unit_text(compared.unit)}".rstrip())
        else:
            words.append(_WORDS.get(key, key))
    text = ""
    for place, word in enumerate(words):
        follows_function = word == "(" and place and tokens[place - 1]["word"] and not variables[place - 1]
        is_joined = (
            word in (")", ",") or text.endswith("(") or (follows_function and keys[place - 1] not in _WORDS)
        )
        text += word if is_joined or not text else f" {word}"
    return text


def _compared_alone(keys: list[str], variables: list[Variable | None], place: int) -> Variable | None:
    """The variable that the number here is compared with, if neither is part of a sum or a product."""
    if place < 2 or keys[place - 1] not in _COMPARISONS or keys[place - 1] in ("between", "not between"):
        return None
    neighbours = {*keys[max(place - 3, 0) : place - 2], *keys[place + 1 : place + 2]}
    return variables[place - 2] if neighbours.isdisjoint("+-*/") else None
