"""Noticing that a model in use has gone wrong, by tests that stay valid however often they are read."""

from bedside.monitoring.episodes import (
    MIN_FOLLOWED_TO_HORIZON,
    episode_at,
    episode_starts,
    follow_up_until,
    maturity_cutoff,
    same_outcome,
)
from bedside.monitoring.indicators import INDICATOR_KINDS
from bedside.monitoring.inputs import InputMonitor
from bedside.monitoring.observed import (
    MIN_SORTED,
    Figures,
    ObservedEpisodes,
    is_sorted,
    suppress_small_groups,
)
from bedside.monitoring.outcome_cohort import convert_to_schema, outcome_cohort_table
from bedside.monitoring.outcome_files import MAX_OUTCOME_FAULTS, read_outcomes
from bedside.monitoring.reported import OutcomeCheck, ReportedOutcome, read_iso_time
from bedside.monitoring.wording import drift_text, indicator_text, input_change_text, iso_time, refusals_text

__all__ = [
    "INDICATOR_KINDS",
    "MAX_OUTCOME_FAULTS",
    "MIN_FOLLOWED_TO_HORIZON",
    "MIN_SORTED",
    "Figures",
    "InputMonitor",
    "ObservedEpisodes",
    "OutcomeCheck",
    "ReportedOutcome",
    "convert_to_schema",
    "drift_text",
    "episode_at",
    "episode_starts",
    "follow_up_until",
    "indicator_text",
    "input_change_text",
    "is_sorted",
    "iso_time",
    "maturity_cutoff",
    "outcome_cohort_table",
    "read_iso_time",
    "read_outcomes",
    "refusals_text",
    "same_outcome",
    "suppress_small_groups",
]
