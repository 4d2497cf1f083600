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
