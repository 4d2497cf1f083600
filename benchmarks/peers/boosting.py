"""Seconds for CatBoost to fit a CSV file, and for EBM to explain one of its patients."""

import json
import statistics
import sys
import time

from accuracy import build, read


def timed(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


table, outcomes = read(sys.argv[1])
fit = timed(build("CatBoost", table).fit, table, outcomes)
# An explanation costs the same after a short fit, which has as many terms, as after one of minutes.
ebm = build("EBM", table).set_params(outer_bags=1, max_rounds=50).fit(table, outcomes)
explain = statistics.median(timed(ebm.explain_local, table.iloc[[row]]) for row in range(100))
print(json.dumps({"fit": fit, "explain": explain}))
