"""One patient's result, laid out for the terminal."""

from app.cli.terminal import Page
from app.phrases import chances_text, points_text, some
from app.story import Group, Story
from bedside.data import Result, Schema, percent_text
from bedside.explain import NO_CLOSE_GROUP

_MAX_SHOWN = 7


def show_result(page: Page, title: str, result: Result, schema: Schema) -> None:
    story = Story(result, schema)
    page.heading(f"{title}. {story.headline}")
    unknown = [variable.title for variable in schema.variables if variable.name not in story.known]
    for sentence in (
        *story.estimate,
        *story.cautions,
        *([f"Not known: {some(unknown)}."] if unknown else []),
    ):
        page.line(sentence, 2)
    steps = [
        f"{points_text(step.start, step.end)} to {percent_text(step.end)}: {step.title} ({step.value})"
        for step in story.steps
    ]
    similar = [story.group_text(group) for group in story.paths if isinstance(group, Group)]
    sections = {
        f"What raised and lowered it, from {percent_text(result['base_rate'])}": steps,
        "Why": [] if steps else story.why,
        "Similar past patients": [NO_CLOSE_GROUP, *similar] if story.has_no_close_group else similar,
        "Rules that apply, or may": [
            story.group_text(rule) for rule in story.rules if isinstance(rule, Group)
        ],
        "Worth finding out": [f"{name} could make it {chances_text(ends)}" for name, ends in story.questions],
    }
    for heading, lines in sections.items():
        if lines:
            page.line(heading + (f" (first {_MAX_SHOWN} of {len(lines):,})" if lines[_MAX_SHOWN:] else ""), 2)
        for line in lines[:_MAX_SHOWN]:
            page.bullet(line, 4)
