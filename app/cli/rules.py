"""`bedside rules`."""

from typing import Annotated

from typer import Option

from app.cli.options import (
    CohortArgument,
    CohortOptions,
    Format,
    FormatOption,
    OutcomeOption,
    with_shared_options,
)
from bedside.errors import BadInput


@with_shared_options
def rules(
    cohort: CohortArgument,
    outcome: OutcomeOption,
    method: Annotated[
        str, Option(metavar="SPEC", help="A method with a fixed rule set, such as rules:structure=tree.")
    ] = "rules",
    output: FormatOption = Format.TEXT,
    *,
    reading: CohortOptions,
) -> None:
    """Learn IF-THEN rules from past patients, and print them all."""
    from pydantic_core import to_json

    import bedside
    from app.cli.files import print_bytes, say_how_read
    from app.cli.terminal import notice, printable
    from bedside.explain import rule_set_text, rule_table
    from bedside.methods import parse_method
    from bedside.tables import to_csv

    chosen = parse_method(method)
    past = bedside.read_cohort(cohort, outcome, **vars(reading))
    model = bedside.fit(past, chosen)
    rule_set = model.rules()
    if rule_set is None:
        raise BadInput(f"{chosen.name} has no fixed set of rules. Use --method rules.", "method")
    say_how_read(past)
    for note in model.notes:
        notice(note)
    if output is Format.JSON:
        print_bytes(to_json({"rules": rule_set}) + b"\n")
    elif output is Format.CSV:
        print_bytes(to_csv(rule_table(rule_set, past.schema)))
    else:
        print(printable(rule_set_text(rule_set, past.schema)), end="")
