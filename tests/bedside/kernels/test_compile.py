import os
import shutil
import subprocess
import sys

from tests.deployment import ROOT

_HEADER = "from bedside.kernels.compile import kernel\n"


def run_outer(tree, cache, inner_returns):
    (tree / "bedside/kernels/inner.py").write_text(
        f"{_HEADER}@kernel\ndef inner():\n    return {inner_returns}\n"
    )
    script = "from bedside.kernels.outer import outer; print(outer(), sum(outer.stats.cache_hits.values()))"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), "PYTHONPATH": str(tree)}
    return subprocess.check_output(
        [sys.executable, "-Bc", script], cwd=tree, env=environment, text=True
    ).split()


def test_the_disk_cache_notices_a_change_in_a_callee_and_is_optional(tmp_path):
    shutil.copytree(ROOT / "bedside", tmp_path / "bedside", ignore=shutil.ignore_patterns("__pycache__"))
    outer = f"{_HEADER}from bedside.kernels.inner import inner\n@kernel\ndef outer():\n    return inner()\n"
    (tmp_path / "bedside/kernels/outer.py").write_text(outer)
    cache, unwritable = tmp_path / "cache", tmp_path / "bedside/kernels/outer.py/cache"
    assert run_outer(tmp_path, cache, 1) == ["1", "0"]
    assert run_outer(tmp_path, cache, 1) == ["1", "1"]
    assert run_outer(tmp_path, cache, 2) == ["2", "0"]
    assert run_outer(tmp_path, unwritable, 3) == ["3", "0"]


_EVERY_METHOD = """
import gc, numba
from numba.core.runtime import rtsys
settings = dict(vars(numba.config))
from bedside.explain import warm_up

def held():
    warm_up()
    gc.collect()
    counts = rtsys.get_allocation_stats()
    return counts.alloc, counts.alloc - counts.free

(made, before), (made_later, after) = held(), held()
changed = [name for name, value in settings.items() if vars(numba.config)[name] != value]
print(made_later > made, after - before, changed)
"""


def test_kernels_leak_nothing_and_leave_numbas_settings_alone():
    environment = os.environ | {"NUMBA_NRT_STATS": "1"}
    said = subprocess.check_output(
        [sys.executable, "-c", _EVERY_METHOD], cwd=ROOT, env=environment, text=True
    )
    assert said.split() == ["True", "0", "[]"]
