"""The catalogue's methods in plain words, and their options as form fields."""

from collections.abc import Mapping
from functools import cache
from inspect import cleandoc, get_annotations
from typing import Any, NamedTuple

from bedside.methods import CATALOGUE, DEFAULT_METHOD, METHODS

_WORDS = {
    "ensemble": (
        "Ensemble",
        "Pools several methods, each weighted by how well it predicted patients it had not seen. "
        "It shows what moved the risk, and similar past patients.",
    ),
    "blanket": (
        "Markov blanket",
        "Finds networks of up to 12 of this patient’s findings that bear on the outcome, "
        "and averages their risks. It shows the likeliest network, and what moved the risk.",
    ),
    "path": (
        "Decision path",
        "Finds one group of past patients who share up to four of this patient’s findings, "
        "and reports how it fared. A model guides the choice of findings.",
    ),
    "rules": (
        "Rule set",
        "Learns up to 16 short IF-THEN rules, which print on a page and can be applied by hand. "
        "A model guides the choice of conditions.",
    ),
    "path-forest": (
        "Path forest",
        "Finds many groups of similar past patients, and averages how they fared.",
    ),
    "additive": ("Additive model", "Adds up a smooth effect for each finding."),
    "logistic": (
        "Logistic regression",
        "Adds up a straight-line effect for each finding. A standard to compare with.",
    ),
    "cox": (
        "Cox regression",
        "Adds up a straight-line effect for each finding on the rate of events. A standard to compare with.",
    ),
    "score": (
        "Existing score",
        "One column that already holds a score. Points, such as NEWS, are mapped to risks by regression. "
        "With scale=risk, it is a risk and is used as it is.",
    ),
    "cart": (
        "Decision tree",
        "Sorts every patient with the same tree of questions. A standard to compare with.",
    ),
}


class Option(NamedTuple):
    name: str
    hint: str
    default: str
    # Empty for a number or a name.
    choices: list[str]


class Choice(NamedTuple):
    name: str
    title: str
    summary: str
    options: list[Option]


def words_for(name: str) -> tuple[str, str]:
    """A method's title and summary."""
    return _WORDS.get(name) or (name, cleandoc(CATALOGUE[name].__doc__ or "").partition("\n")[0])


def title_of(spec: str) -> str:
    """A method's name for readers, such as "Decision path (criterion=gain)"."""
    name, _, options = spec.partition(":")
    title = _WORDS[name][0] if name in _WORDS else name.replace("-", " ").title()
    return f"{title} ({options.replace(',', ', ')})" if options else title


@cache
def choices(is_timed: bool = False) -> list[Choice]:
    """The default comes first."""
    names = sorted([*METHODS, *["cox"] * is_timed], key=lambda name: name != DEFAULT_METHOD.name)
    return [*map(choice_of, names)]


def choice_of(name: str) -> Choice:
    return Choice(name, *words_for(name), _options(name))


def changed_options(method: str, posted: Mapping[str, str]) -> dict[str, str]:
    """The options that the user set. A form posts every list, and naming an option can choose a search."""
    listed = _options(method) if method in CATALOGUE else []
    untouched = {option.name: option.default for option in listed if option.choices}
    return {name: text for name, text in posted.items() if text and text != untouched.get(name)}


def _options(method: str) -> list[Option]:
    """The method's own come before those that it shares with others."""
    kind = CATALOGUE[method]
    fields = kind.model_json_schema()["properties"]
    if method == "score":
        # Stating its default differs from leaving it out.
        fields["scale"]["default"] = None
    names = dict.fromkeys([*get_annotations(kind), *fields])
    return [_option(name, fields[name]) for name in names if name != "name" and name in fields]


def _option(name: str, field: dict[str, Any]) -> Option:
    values = [True, False] if field.get("type") == "boolean" else field.get("enum", [])
    default = "" if field.get("default") is None else str(field["default"]).lower()
    return Option(name, field.get("description", ""), default, [str(value).lower() for value in values])
