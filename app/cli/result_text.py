"""One patient's result, laid out for the terminal."""

from collections.abc import Mapping, Sequence
from typing import cast

from app.cli.terminal import Page
from bedside.messages import listing
from bedside.results import Path, Question, Result
from bedside.schema import Outcome, Schema
from bedside.wording import conditions_text, percent_text

_MOST_SHOWN = 6
_INPUT_NOTES = {"unknown": "Unknown", "extreme": "Beyond the cohort's range, so scored at its edge"}


def event_text(outcome: Outcome) -> str:
    horizon = f" within {outcome.horizon_days:,} days" if outcome.horizon_days else ""
    return f"{outcome.label or outcome.name} is {outcome.event}{horizon}"


def show_result(page: Page, title: str, result: Result, schema: Schema) -> None:
    probabilities = {name: percent_text(value) for name, value in result["probabilities"].items()}
    low, high = map(percent_text, result["interval"])
    page.heading(f"{title}: {probabilities[result['event']]} probability that {event_text(schema.outcome)}")
    page.line(f"90% interval {low} to {high}. Rate in the cohort {percent_text(result['base_rate'])}.", 2)
    if len(probabilities) > 2:
        page.line(f"By class: {', '.join(f'{name} {share}' for name, share in probabilities.items())}.", 2)
    for status, note in _INPUT_NOTES.items():
        if names := [_title(one["variable"], schema) for one in result["inputs"] if one["status"] == status]:
            page.line(f"{note}: {listing(names)}.", 2)
    sections = {
        "Similar past patients": _paths(result.get("paths", []), schema),
        "Rules met": _paths(result.get("rules", []), schema),
        "What raised and lowered the log odds": _weights(result.get("contributions", {}), schema, "+"),
        "Weight in the Markov blankets": _weights(result.get("importance", {}), schema, ""),
        "Worth finding out": [_question(question, schema) for question in result.get("ask_next", [])],
    }
    for heading, lines in sections.items():
        if lines:
            page.line(
                heading + (f" (first {_MOST_SHOWN} of {len(lines):,})" if lines[_MOST_SHOWN:] else ""), 2
            )
        for line in lines[:_MOST_SHOWN]:
            page.bullet(line, 4)


def _title(name: str, schema: Schema) -> str:
    return schema.variables[schema.columns[name]].title


def _paths(paths: Sequence[object], schema: Schema) -> list[str]:
    # Paths are withheld only from some keys, and the command line needs none.
    return [
        f"{path['counts'][schema.outcome.event]:,} of {sum(path['counts'].values()):,} had the event: "
        f"{conditions_text(path['conditions'], schema, ' and ')}"
        for path in cast(Sequence[Path], paths)
    ]


def _weights(weights: Mapping[str, float], schema: Schema, sign: str) -> list[str]:
    ordered = sorted(weights.items(), key=lambda item: -abs(item[1]))
    return [f"{weight:{sign}.2f} {_title(name, schema)}" for name, weight in ordered if round(weight, 2)]


def _question(question: Question, schema: Schema) -> str:
    low, high = percent_text(question["low"]), percent_text(question["high"])
    return f"{_title(question['variable'], schema)} could make it {low} to {high}"
