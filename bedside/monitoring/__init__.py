"""Noticing that a model in use has gone wrong, by tests that stay valid however often they are read."""

from bedside.monitoring.alarms import Alarm, calibration_alarms, input_alarms
from bedside.monitoring.episodes import (
    MIN_FOLLOWED_TO_HORIZON,
    episode_at,
    episode_starts,
    follow_up_until,
    maturity_cutoff,
    same_outcome,
)
from bedside.monitoring.inputs import InputMonitor, InputRate
from bedside.monitoring.observed import ObservedEpisodes
from bedside.monitoring.outcome_cohort import convert_to_schema, outcome_cohort_table, with_rules_of
from bedside.monitoring.outcome_files import MAX_OUTCOME_FAULTS, read_outcomes
from bedside.monitoring.performance import (
    Group,
    Performance,
    Period,
    observed_performance,
    subgroup_performance,
)
from bedside.monitoring.reported import OutcomeCheck, ReportedOutcome, read_iso_time

__all__ = [
    "MAX_OUTCOME_FAULTS",
    "MIN_FOLLOWED_TO_HORIZON",
    "Alarm",
    "Group",
    "InputMonitor",
    "InputRate",
    "ObservedEpisodes",
    "OutcomeCheck",
    "Performance",
    "Period",
    "ReportedOutcome",
    "calibration_alarms",
    "convert_to_schema",
    "episode_at",
    "episode_starts",
    "follow_up_until",
    "input_alarms",
    "maturity_cutoff",
    "observed_performance",
    "outcome_cohort_table",
    "read_iso_time",
    "read_outcomes",
    "same_outcome",
    "subgroup_performance",
    "with_rules_of",
]
