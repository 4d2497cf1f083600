"""What a fitted model says: answers, similar patients, what to ask next, effects, and their wording."""

from bedside.explain.answers import add_origins, answer, keep_as_typed, score
from bedside.explain.ask_next import in_terms_of_inputs, rank_unknowns
from bedside.explain.effects import Effect, Effects, Point, variable_effects
from bedside.explain.groups import is_broader
from bedside.explain.scoring import (
    Scores,
    beside_source,
    result_columns,
    risk_columns,
    risk_columns_of,
    score_rows,
    scored_rows,
)
from bedside.explain.warmup import warm_up
from bedside.explain.wording import (
    NO_CLOSE_GROUP,
    conclusion_text,
    condition_text,
    conditions_text,
    is_differential,
    rule_set_text,
    rule_table,
)

__all__ = [
    "NO_CLOSE_GROUP",
    "Effect",
    "Effects",
    "Point",
    "Scores",
    "add_origins",
    "answer",
    "beside_source",
    "conclusion_text",
    "condition_text",
    "conditions_text",
    "in_terms_of_inputs",
    "is_broader",
    "is_differential",
    "keep_as_typed",
    "rank_unknowns",
    "result_columns",
    "risk_columns",
    "risk_columns_of",
    "rule_set_text",
    "rule_table",
    "score",
    "score_rows",
    "scored_rows",
    "variable_effects",
    "warm_up",
]
