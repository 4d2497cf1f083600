"""How well Bedside reads real tables that it is told only the outcome of, as Markdown.

Design rules on the `design` half, and quote the `report` half. labels.toml has the truth.
The tables need `uv pip install --group bench`.

- A miss is excused only by a question about the column at fault, or about the outcome if that is at fault.
  Flattered tables with no question of any kind are also counted apart.
- A table is flattered if a logistic model's cross-validated AUC is over 0.05 higher as it is read by default
  than with the true predictors and patient id. Such a model hardly learns a patient's rows by heart, so
  tables whose patients are not grouped have a row of their own.
- An unusable table, such as one of start-stop rows, has wrong censoring unless it is refused or asked about.
- A question is needless unless it is about one of these:
  a column labelled `follow_up`, `afterwards`, `design`, `doubtful` or `patient`;
  an id or a date that Bedside lets predict;
  the outcome or its time, if they were misread or the label has `question`, `ambiguous` or `unusable`.
  So one about an ordinary predictor is needless even if Bedside left that predictor out.
- A refusal is for polarity if the label is `ambiguous`, stating the statuses is enough to lift it, and it
  says what to state: "censored" for a timed table, and "event" for any other.
"""

import argparse
import statistics
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from threadpoolctl import threadpool_limits

import bedside
from benchmarks.meaning.corpus import HALVES, labels, load
from benchmarks.meaning.export import export
from benchmarks.meaning.judging import Verdict, judge

MISSES = {
    "flattered": "Flattered, with no question",
    "flattered_beside_questions": "Flattered, with questions only about other things",
    "wrong_event": "Wrong event or censoring",
    "read_though_unusable": "Unusable, but read",
    "ungrouped": "Patients not grouped",
    "left_out": "Real predictors left out",
    "needless": "Needless questions",
    "refused": "Usable, but refused",
    "refused_for_polarity": "Refused for an ambiguous flag's polarity",
    "patients_refused": "Held-out patients refused",
    "unmeasured": "Not measured",
}


def figures(verdicts: list[Verdict]) -> Iterator[tuple[str, str, str]]:
    """Each measure's name, its result and its target."""
    usable = [verdict for verdict in verdicts if not verdict.table.label.unusable]
    unusable = [verdict for verdict in verdicts if verdict.table.label.unusable]
    repeated = [verdict for verdict in usable if verdict.table.label.patient]
    read = [verdict for verdict in verdicts if verdict.findings is not None]

    def tables(among: list[Verdict], *misses: str) -> str:
        return _share(sum(any(getattr(verdict, miss) for miss in misses) for verdict in among), len(among))

    yield "Tables whose AUC is flattered by over 0.05, with no question", tables(usable, "flattered"), "2%"
    yield "… with no question about the cause", tables(usable, "flattered", "flattered_beside_questions"), ""
    yield "Tables of repeated patients, not grouped, with no question", tables(repeated, "ungrouped"), ""
    wrong = tables(verdicts, "wrong_event", "read_though_unusable")
    yield "Tables with a wrong event or censoring, with no question", wrong, "none"
    yield "… unusable tables that were read", tables(unusable, "read_though_unusable"), ""
    left_out = sum(len(verdict.left_out) for verdict in read)
    predictors = sum(len(verdict.table.predictors) for verdict in read)
    yield "Real predictors left out with no question", _share(left_out, predictors), "none"
    yield "Tables with a needless question", tables(read, "needless"), "15%"
    yield "Usable tables refused", tables(usable, "refused"), "2%"
    yield (
        "… besides those, refused for an ambiguous flag's polarity",
        tables(usable, "refused_for_polarity"),
        "",
    )
    yield "Findings for a table, median", f"{statistics.median(v.findings for v in read):g}", "2"
    refused = sum(len(verdict.patients_refused) for verdict in usable)
    yield "Real held-out patients refused", _share(refused, sum(v.held_out for v in usable)), "0.2%"
    yield "Tables whose AUC or held-out patients could not be measured", tables(usable, "unmeasured"), ""


def _share(count: int, total: int) -> str:
    return f"{count:,} in {total:,} ({count / total:.2%})" if count else f"0 in {total:,}"


def details(verdicts: list[Verdict]) -> Iterator[str]:
    """Every miss, as lines of Markdown under a heading for each kind."""
    for miss, heading in MISSES.items():
        lines = [
            f"- {verdict.table.label.name}: {line}" + (f" (×{count})" if count > 1 else "")
            for verdict in verdicts
            for line, count in Counter(getattr(verdict, miss)).items()
        ]
        if lines:
            yield from (f"\n### {heading}\n", *lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="?", help="not used: `make bench` gives every benchmark its folder")
    parser.add_argument("--half", choices=HALVES, help="only this half of the tables")
    parser.add_argument("--details", action="store_true", help="list each miss")
    parser.add_argument("--export", type=Path, metavar="FOLDER", help="write clean cohorts there instead")
    options = parser.parse_args()
    chosen = [label for label in labels() if options.half in (None, label.half)]

    if options.export:
        for label in chosen:
            if not label.unusable and not label.seen:
                export(load(label), options.export)
        return

    warnings.simplefilter("ignore", bedside.ReadingWarning)
    with TemporaryDirectory() as folder, threadpool_limits(1):
        verdicts = [judge(load(label), Path(folder)) for label in chosen]
    print(f"| {len(chosen)} tables, model-labelled | Bedside | At most |\n|---|---|---|")
    for cells in figures(verdicts):
        print("|", " | ".join(cells), "|")
    if options.details:
        print(*details(verdicts), sep="\n")


if __name__ == "__main__":
    main()
