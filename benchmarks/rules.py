"""Bayesian rules at omic width, beside the times that their authors report."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from sklearn.model_selection import StratifiedKFold

from bedside import read_cohort
from bedside.data.cohort import Cohort
from bedside.methods import fit
from bedside.methods.catalogue import parse_method
from bedside.methods.method import Method
from benchmarks.harness import Row, main, seconds
from tests.unlimited import score

# Seconds for the authors' Java, which is not packaged. They were not measured on this machine.
REPORTED = {"global": 17.0, "tree": 80.0}
# The thesis's way, with no screening and no inner cross-validation; then with both.
SETTINGS = ",discretiser=ebd,estimate=paper,max_variables=50000", ""


def measure(data: Path) -> Iterator[Row]:
    golub = read_cohort(data / "omics" / "golub_leukaemia.csv", "outcome")
    for structure, reported in REPORTED.items():
        for settings in SETTINGS:
            spec = f"rules:structure={structure},search=greedy{settings}"
            ours = seconds(partial(_ten_folds, parse_method(spec), golub), 3)
            yield Row(
                f"`{spec}`: 10 folds of golub", ours, "the authors' Java, as reported", reported, 1 / 10
            )


def _ten_folds(method: Method, cohort: Cohort) -> None:
    folds = StratifiedKFold(10, shuffle=True, random_state=0).split(cohort.outcomes, cohort.outcomes)
    for training, tested in folds:
        score(fit(method, cohort.take(training)), cohort.values[tested])


if __name__ == "__main__":
    main(measure)
