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

from app import demo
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


@pytest.fixture(scope="module", params=[wheel_from_the_sdist, git_address])
def installed(request, home, tmp_path_factory):
    """The environment variables of a user of the installed copy."""
    folder = tmp_path_factory.mktemp("built")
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
    subprocess.run([*pip, request.param(folder)], check=True, env=outside, cwd=folder)
    return outside | {"NUMBA_CACHE_DIR": str(home / "kernels")}


def test_the_library_gives_the_command_lines_numbers_beside_a_users_own_modules(installed, home, tmp_path):
    for name in ("models", "app", "worker"):
        (tmp_path / f"{name}.py").write_text("raise ImportError('This is my own module.')")
    code = f"""
import bedside, pathlib
assert pathlib.Path(bedside.__file__).with_name("py.typed").is_relative_to({str(home)!r})
assert pathlib.Path(bedside.__file__).with_name("py.typed").exists()
model = bedside.fit(bedside.read_cohort({str(demo.COHORT)!r}, outcome={demo.OUTCOME!r}))
model.save("model")
print(model.predict({str(demo.COHORT)!r}).write_csv(), end="")
"""

    def printed(program, *arguments):
        return subprocess.check_output([home / "bin" / program, *arguments], env=installed, cwd=tmp_path)

    from_library = printed("python", "-c", code)
    scoring = ("--patients", demo.COHORT, "--format", "csv")
    assert from_library == printed("bedside", "predict", demo.COHORT, "--outcome", demo.OUTCOME, *scoring)
    assert from_library == printed("bedside", "predict", "--model", "model", *scoring)


def test_an_installed_copy_serves_the_demo(installed, home, tmp_path):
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
