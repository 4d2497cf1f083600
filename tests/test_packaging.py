"""Each way of installing gives a `bedside` that does the main job, away from the checkout."""

import json
import os
import re
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.deployment import ROOT, Deployment
from tests.programs import eventually, require


def wheel_from_the_sdist(folder):
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


def git_address(_folder):
    require("git")
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """An environment with our dependencies but not the checkout. Its kernels are compiled once."""
    folder = tmp_path_factory.mktemp("installed")
    venv.create(folder)
    packages = sysconfig.get_path("purelib", vars={"base": folder})
    Path(packages, "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return folder


@pytest.mark.parametrize("source", [wheel_from_the_sdist, git_address])
def test_an_installed_copy_serves_the_demo(source, home, tmp_path):
    outside = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    pip = [
        home / "bin/python",
        "-m",
        "pip",
        "install",
        "-q",
        "--no-deps",
        "--no-build-isolation",
        "--force-reinstall",
    ]
    subprocess.run([*pip, source(tmp_path)], check=True, env=outside, cwd=tmp_path)

    with Deployment(tmp_path, command=[home / "bin/bedside"]) as deployment:
        deployment.cwd = tmp_path
        deployment.environment.pop("PYTHONPATH", None)
        deployment.environment["NUMBA_CACHE_DIR"] = str(home / "kernels")
        deployment.serve("--demo")
        [curl] = eventually(lambda: re.findall(r"curl .*", deployment.log.read_text()))
        require("curl")
        answer = subprocess.check_output(curl, shell=True, env=deployment.environment | {"NO_PROXY": "*"})
        assert json.loads(answer)["result"] == deployment.admin.predict("heart")
        assert deployment.admin.get("/sign-in").is_success
