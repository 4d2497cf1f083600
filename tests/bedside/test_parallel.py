"""Pools fork, so each runs in a fresh interpreter, away from the test servers' threads."""

import subprocess
import sys

import pytest

from app import demo
from tests.app.cli.offline import DEMO, bedside


def python(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=300).stdout


def test_only_slow_work_leaves_the_process_and_order_is_kept():
    printed = python("""
import os, time
from bedside.parallel import allow_fork, spread
allow_fork()
for pause, count in ((0, 3), (0.02, 80)):
    done = list(spread(lambda index: (time.sleep(pause), index, os.getpid()), count, workers=2))
    print([index for _, index, _ in done] == list(range(count)), len({pid for *_, pid in done}))
""")
    assert printed.split() == ["True", "1", "True", "3"]


def test_a_failed_task_ends_the_others():
    printed = python("""
import multiprocessing, time
from bedside.parallel import allow_fork, spread
allow_fork()
try:
    list(spread(lambda index: time.sleep(3600 / index), 4, workers=2, large=True))
except ZeroDivisionError:
    print(multiprocessing.active_children())
""")
    assert printed == "[]\n"


@pytest.mark.parametrize(
    ("start", "command"),
    [
        ("fork", ("evaluate", *DEMO, "--method", "path", "--format", "csv")),
        ("spawn", ("predict", *DEMO, "--method", "path", "--patients", demo.COHORT, "--format", "json")),
    ],
)
def test_a_pool_prints_what_one_process_does(start, command):
    code = f"""
from app.cli import main
from bedside import parallel
parallel._WORTH_FORKING_SECONDS = parallel._WORTH_SPAWNING_SECONDS = 0
{"main.run()" if start == "fork" else "main.app()"}
"""
    assert python(code, *command, "--workers", 2) == bedside(*command, "--workers", 1).out


def test_help_loads_no_heavy_library():
    code = "import sys, app.cli.main; print({'numpy', 'polars', 'numba', 'sklearn'} & set(sys.modules))"
    assert python(code) == "set()\n"
