"""The CPU seconds that `pandas.read_csv` takes on a file: the median of some runs."""

import json
import statistics
import sys
import time
import timeit

import pandas as pd

path, repeats = sys.argv[1:]
times = timeit.repeat(lambda: pd.read_csv(path), "import gc; gc.enable()", time.process_time, int(repeats), 1)
print(json.dumps(statistics.median(times)))
