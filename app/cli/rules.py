"""`bedside rules`."""

from typing import Annotated

from typer import Option

from app.cli.options import CohortArgument, DictionaryOption, EventOption, Format, FormatOption, OutcomeOption
from bedside.errors import BadInput


def rules(
    cohort: CohortArgument,
    outcome: OutcomeOption,
    method: Annotated[
        str, Option(metavar="SPEC", help="A method with a fixed rule set, such as rules:structure=tree.")
    ] = "rules",
    event: EventOption = None,
    dictionary: DictionaryOption = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Learn IF-THEN rules from past patients, and print them all."""
    from pydantic_core import to_json

    from app.cli.files import open_cohort, print_bytes, say_how_read
    from app.cli.terminal import notice, printable
    from bedside.methods.catalogue import parse_method
    from bedside.tables.export import to_csv
    from bedside.tables.rules import rule_table
    from bedside.wording import rule_set_text

    chosen = parse_method(method)
    past, report = open_cohort(cohort, outcome, event, dictionary)
    predictor = chosen.fit(past)
    rule_set = predictor.rule_set()
    if rule_set is None:
        raise BadInput(f"{chosen.name} has no fixed set of rules. Use --method rules.", "method")
    say_how_read(past, report)
    for note in predictor.notes:
        notice(note)
    if output is Format.JSON:
        print_bytes(to_json({"rules": rule_set}) + b"\n")
    elif output is Format.CSV:
        print_bytes(to_csv(rule_table(rule_set, past.schema)))
    else:
        print(printable(rule_set_text(rule_set, past.schema)), end="")
