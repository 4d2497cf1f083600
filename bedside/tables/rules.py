"""A rule set as a table."""

from collections.abc import Sequence

import polars as pl

from bedside.results import Rule
from bedside.schema import Schema
from bedside.wording import conditions_text


def rule_table(rules: Sequence[Rule], schema: Schema) -> pl.DataFrame:
    classes = schema.outcome.classes
    return pl.DataFrame(
        {
            "rule": range(1, len(rules) + 1),
            "conditions": [conditions_text(rule["conditions"], schema) for rule in rules],
            "predicts": [rule["predicts"] for rule in rules],
            "certainty_factor": [rule["certainty_factor"] for rule in rules],
            "true_positives": [rule["true_positives"] for rule in rules],
            "false_positives": [rule["false_positives"] for rule in rules],
            "coverage": [rule["coverage"] for rule in rules],
            **{f"n_{name}": [rule["counts"][name] for rule in rules] for name in schema.outcome.statuses},
            **{f"p_{name}": [rule["probabilities"][name] for rule in rules] for name in classes},
        }
    )
