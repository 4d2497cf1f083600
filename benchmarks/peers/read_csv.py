"""The seconds that `pandas.read_csv` takes on a file: the median of some runs."""

import json
import statistics
import sys
import timeit

import pandas as pd

path, repeats = sys.argv[1:]
print(json.dumps(statistics.median(timeit.repeat(lambda: pd.read_csv(path), number=1, repeat=int(repeats)))))
