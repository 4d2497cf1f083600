"""Noticing that a model in use has gone wrong, by tests that stay valid however often they are read."""

from bedside.monitoring.episodes import episode_at, follow_up_until, openers
from bedside.monitoring.facts import FACTS
from bedside.monitoring.inputs import InputWatch
from bedside.monitoring.judging import (
    MIN_SORTED,
    WITNESSES,
    Figures,
    Judged,
    due_until,
    is_sorted,
    large_enough,
    moment,
    same_outcome,
)
from bedside.monitoring.reported import MAX_FAULTS, OutcomeCheck, Reported, read_moment, read_outcomes
from bedside.monitoring.tables import as_table, carry_over
from bedside.monitoring.wording import drift_text, fact_text, input_change_text, refusals_text

__all__ = [
    "FACTS",
    "MAX_FAULTS",
    "MIN_SORTED",
    "WITNESSES",
    "Figures",
    "InputWatch",
    "Judged",
    "OutcomeCheck",
    "Reported",
    "as_table",
    "carry_over",
    "drift_text",
    "due_until",
    "episode_at",
    "fact_text",
    "follow_up_until",
    "input_change_text",
    "is_sorted",
    "large_enough",
    "moment",
    "openers",
    "read_moment",
    "read_outcomes",
    "refusals_text",
    "same_outcome",
]
