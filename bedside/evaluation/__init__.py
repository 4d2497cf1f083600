"""How good a model is: cross-validation, external validation, their measures, and recalibration."""

from bedside.evaluation.design import MAX_METHODS, Design, Validation
from bedside.evaluation.external import SecondCohort, own_part, validate_models
from bedside.evaluation.fold_fits import run_fold
from bedside.evaluation.measures.curves import THRESHOLDS, calibration_curve, telling_rows, threshold_table
from bedside.evaluation.measures.metrics import METRICS, metrics_of, shown_metrics
from bedside.evaluation.measures.predictions import Predictions
from bedside.evaluation.measures.subgroups import choose_subgroups, divide
from bedside.evaluation.outcomes import AnotherOutcome, in_terms_of
from bedside.evaluation.plan import FIRST_CURVE_SIZE, Plan, checked_plan, publishing_design
from bedside.evaluation.recalibration import recalibrate
from bedside.evaluation.report import (
    CalibrationPoint,
    Estimate,
    Evaluation,
    MethodReport,
    Metrics,
    RocPoint,
    Subgroup,
    ThresholdRow,
)
from bedside.evaluation.scored import Columns, listed_predictions
from bedside.evaluation.study import Study
from bedside.evaluation.summary import summarise
from bedside.evaluation.validation import evaluate, validate
from bedside.evaluation.verdict import choice, conclusion, external_warning, warning

__all__ = [
    "FIRST_CURVE_SIZE",
    "MAX_METHODS",
    "METRICS",
    "THRESHOLDS",
    "AnotherOutcome",
    "CalibrationPoint",
    "Columns",
    "Design",
    "Estimate",
    "Evaluation",
    "MethodReport",
    "Metrics",
    "Plan",
    "Predictions",
    "RocPoint",
    "SecondCohort",
    "Study",
    "Subgroup",
    "ThresholdRow",
    "Validation",
    "calibration_curve",
    "checked_plan",
    "choice",
    "choose_subgroups",
    "conclusion",
    "divide",
    "evaluate",
    "external_warning",
    "in_terms_of",
    "listed_predictions",
    "metrics_of",
    "own_part",
    "publishing_design",
    "recalibrate",
    "run_fold",
    "shown_metrics",
    "summarise",
    "telling_rows",
    "threshold_table",
    "validate",
    "validate_models",
    "warning",
]
