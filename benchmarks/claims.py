"""Try the three papers' claims with the papers' settings, and each family's options against its default.

    python -m benchmarks.claims FOLDER [published] [blankets] [paths] [rules] [defaults]

FOLDER holds cohorts/ and omics/. The tables are printed as Markdown.
"""

import sys
from collections.abc import Iterable, Sequence
from itertools import product
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from bedside.evaluation.measures.comparisons import paired_difference
from bedside.evaluation.measures.metrics import METRICS
from benchmarks.claim_runs import (
    UNPENALISED,
    bundled_cohort,
    compared,
    cross_validated,
    curve,
    cut_beforehand,
)

# Log loss and AUC of the global average (Visweswaran and Cooper, JMLR 11, 2010).
PUBLISHED = {
    "cleveland": (0.3925, 0.9098),
    "pima": (0.4647, 0.8431),
    "lymphography": (0.4100, 0.9139),
    "iris": (0.1560, 0.9890),
    "wine": (0.0418, 0.9994),
}
BLANKETS = {
    "local average": "blanket:structure=local,stop=count,temper=false,fall_back=false",
    "local selection": "blanket:structure=local,stop=count,temper=false,fall_back=false,average=false",
    "global average": "blanket:stop=count,temper=false,fall_back=false",
    "global selection": "blanket:stop=count,temper=false,fall_back=false,average=false",
    "plain logistic": UNPENALISED,
    "tuned logistic": "logistic",
}
BLANKET_CLAIMS = [
    ("local average", "local selection"),
    ("global average", "global selection"),
    ("local average", "global average"),
    ("local average", "plain logistic"),
    ("local average", "tuned logistic"),
]
# Each one's mean AUC over the 2015 paper's seven outcomes, none of which is public.
PATHS = {
    "DP-BAY": ("path:criterion=bayes,estimate=paper", 0.748),
    "DP-IG": ("path:criterion=gain,estimate=paper", 0.734),
    "DP-AUC": ("path:criterion=auc,estimate=paper", 0.693),
    "CART": ("cart", 0.680),
}
PATH_CLAIMS = [("DP-BAY", "DP-IG"), *product(("DP-BAY", "DP-IG"), ("DP-AUC", "CART"))]
OPTIONS = {
    "blanket:estimate=paper": [
        "stop=count",
        "average=false",
        "fall_back=false",
        "discretiser=ebd",
        "structure=local",
    ],
    "path:criterion=bayes": ["estimate=paper", "criterion=gain", "criterion=auc", "discretiser=ebd"],
    "rules:search=greedy": [
        "estimate=paper",
        "structure=graph",
        "structure=global",
        "search=parallel",
        "search=beam",
        "discretiser=ebd",
        "structure=graph,search=parallel,discretiser=ebd",
    ],
}
CLAIM_COLUMNS = ["Measure", "Mean difference", "Better in", "p", "Verdict"]


def published(data: Path) -> None:
    rows = []
    for name, (loss, auc) in PUBLISHED.items():
        path = bundled_cohort(name) if name in ("iris", "wine") else data / "cohorts" / f"{name}.csv"
        average, best = (
            cross_validated(path, f"blanket:fall_back=false,average={a}", 10, 2) for a in (True, False)
        )
        leaky = cross_validated(cut_beforehand(path), "blanket:fall_back=false", 10, 2)
        losses = loss, average["log_loss"], leaky["log_loss"], best["log_loss"]
        rows.append([name, *(f"{figure:.4f}" for figure in (*losses, auc, average["auc"], leaky["auc"]))])
    _table(
        [
            "Cohort",
            "Published log loss",
            "Ours",
            "Cut first",
            "Selection",
            "Published AUC",
            "Ours",
            "Cut first",
        ],
        rows,
    )


def blankets(data: Path) -> None:
    curves = {
        name: [curve(path, spec) for path in _files(data, "cohorts")] for name, spec in BLANKETS.items()
    }
    rows = []
    small = ("64", "128")
    large = ("512", "1024")
    for (sizes, metric), (first, second) in product(
        [(small, "log_loss"), (small, "auc"), (large, "log_loss")], BLANKET_CLAIMS
    ):
        # A cohort's two sizes share their rows, so they make one pair.
        scores = [
            [
                np.mean([one[size][metric] for size in sizes if size in one])
                for one in curves[name]
                if sizes[0] in one
            ]
            for name in (first, second)
        ]
        rows.append([" and ".join(sizes), f"{first} beats {second}", *_claim(metric, *scores, "wilcoxon_p")])
    _table(["Training rows", "Claim tried", *CLAIM_COLUMNS], rows)


def paths(data: Path) -> None:
    runs = [compared(path, [spec for spec, _ in PATHS.values()], 20) for path in _files(data, "cohorts")]
    found = dict(zip(PATHS, zip(*runs, strict=True), strict=True))
    rows = []
    for name, (spec, auc) in PATHS.items():
        differs = f"{np.mean(_column(found[name], 'other_variables')):.0%}" if spec != "cart" else ""
        rows.append([name, f"{auc:.3f}", *_means(found[name], "auc", "brier_skill", "log_loss"), differs])
    _table(["Method", "Published AUC", "AUC", "Brier skill", "Log loss", "Other variables than CART"], rows)
    _table(
        ["Claim tried", *CLAIM_COLUMNS],
        (
            [
                f"{a} beats {b}",
                *_claim(metric, _column(found[a], metric), _column(found[b], metric), "paired_t_p"),
            ]
            for (a, b), metric in product(PATH_CLAIMS, ("auc", "brier_skill"))
        ),
    )


def rules(data: Path) -> None:
    omics = _files(data, "omics")
    cohorts = _files(data, "cohorts")
    found = {}
    for options in product(("graph", "tree", "global"), ("parallel", "greedy", "beam"), ("ebd", "mdl")):
        spec = "rules:structure={},search={},discretiser={},estimate=paper,max_variables=50000".format(
            *options
        )
        found[options] = [
            cross_validated(path, spec, 10, 3 if path in omics else 1) for path in omics + cohorts
        ]
    _table(
        [
            "Structure, search, cuts",
            "Omics: balanced accuracy",
            "RCI",
            "Clinical: balanced accuracy",
            "RCI",
            "Rules",
        ],
        (
            [
                ", ".join(options),
                *_means(runs[: len(omics)], "balanced_accuracy", "rci"),
                *_means(runs[len(omics) :], "balanced_accuracy", "rci", "rules"),
            ]
            for options, runs in found.items()
        ),
    )
    best = ("graph", "parallel", "ebd")
    metric = "balanced_accuracy"
    _table(
        ["graph, parallel, ebd beats", *CLAIM_COLUMNS],
        (
            [
                ", ".join(other),
                *_claim(metric, _column(found[best], metric), _column(runs, metric), "wilcoxon_p"),
            ]
            for other, runs in found.items()
            if len(set(other) - set(best)) == 1
        ),
    )


def defaults(data: Path) -> None:
    files = _files(data, "cohorts") + _files(data, "omics")
    rows = []
    for family, options in OPTIONS.items():
        default = np.array(_column([cross_validated(path, family, 5, 2) for path in files], "log_loss"))
        for spec in (family, *(f"{family.partition(':')[0]}:{option}" for option in options)):
            runs = [cross_validated(path, spec, 5, 2) for path in files]
            ratios = np.array(_column(runs, "log_loss")) / default
            against = [
                f"{np.exp(np.log(ratios).mean()):.3f}",
                f"{(ratios < 1).sum()} of {len(files)}",
                _p_text(paired_difference(np.log(ratios))["wilcoxon_p"]),
            ]
            rows.append(
                [f"`{spec}`", *_means(runs, "auc", "log_loss"), *(against if spec != family else [""] * 3)]
            )
    _table(["Method", "AUC", "Log loss", "Log loss over the family's first", "Lower in", "p"], rows)


def _claim(metric: str, first: Sequence[float], second: Sequence[float], test: str) -> list[str]:
    """Whether the first method is the better, over the cohorts, by the paper's own test at 5%."""
    differences = np.subtract(first, second)
    found = paired_difference(differences)
    gains = differences if METRICS[metric].best == "highest" else -differences
    p = 1.0 if found[test] is None else found[test]
    verdict = "not shown" if p >= 0.05 else "held" if gains.mean() > 0 else "**reversed**"
    wins = f"{(gains > 1e-12).sum()} of {len(gains)}"
    return [METRICS[metric].title, f"{found['value']:+z.3f}", wins, _p_text(p), verdict]


def _p_text(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def _files(data: Path, folder: str) -> list[Path]:
    return sorted((data / folder).glob("*.csv"))


def _column(runs: Iterable[dict[str, float]], name: str) -> list[float]:
    return [run[name] for run in runs]


def _means(runs: Sequence[dict[str, float]], *names: str) -> list[str]:
    return [f"{np.mean(_column(runs, name)):.{1 if name in ('rci', 'rules') else 3}f}" for name in names]


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [f"| {' | '.join(row)} |" for row in (header, *rows)]
    print(lines[0], "|" + "---|" * len(header), *lines[1:], "", sep="\n", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (published, blankets, paths, rules, defaults)}
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= parts.keys():
        sys.exit(__doc__)
    with threadpool_limits(1):
        for name in sys.argv[2:] or parts:
            print(f"## {name}\n")
            parts[name](Path(sys.argv[1]))
