"""The manual's examples, run as written against the demo."""

import ast
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.deployment import ROOT, Deployment
from tests.programs import eventually, require

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Runs a page's nth shell example, and returns what it printed."""
    for program in ("bash", "curl", "jq"):
        require(program)
    with Deployment(tmp_path_factory.mktemp("manual")).serve("--demo") as demo:
        eventually(lambda: "Bedside is ready" in demo.log.read_text())
        path = f"{Path(sys.executable).parent}:{demo.environment['PATH']}"
        environment = demo.environment | {
            "URL": demo.url,
            "KEY": demo.admin.key,
            "PATH": path,
            "NO_PROXY": "*",
        }

        def run(page, number):
            script = re.findall("```sh\n(.+?)```", (ROOT / page).read_text(), re.DOTALL)[number]
            command = ["bash", "-eo", "pipefail", "-c", script]
            ran = subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True)
            assert ran.returncode == 0, ran.stderr
            return ran.stdout

        yield run


def test_the_readme_on_the_command_line(run):
    printed = run("README.md", 2)
    assert "Log loss" in printed
    assert re.search(r"A17\)\. Chance of .+: \d+%", printed)


def test_the_readme_over_http(run):
    assert json.loads(run("README.md", 1))["result"]["probabilities"]["yes"] > 0.5


def test_the_readme_in_python(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    exec(re.findall("```python\n(.+?)```", (ROOT / "README.md").read_text(), re.DOTALL)[0], {})
    assert ast.literal_eval(capsys.readouterr().out)["yes"] > 0.5


def test_the_api_from_a_table_to_an_answer(run):
    printed = run("docs/api.md", 0)
    answer = json.loads(printed[json.JSONDecoder().raw_decode(printed)[1] :])
    assert (answer["service"], answer["version"]) == ("chest-pain", 1)
    assert 0 < answer["result"]["probabilities"]["yes"] < 1


def test_the_ehr_example(run):
    printed = run("docs/ehr.md", 0)
    assert "probabilityDecimal" in printed
    assert re.search(r"Total cholesterol: 262.92 mg/dL \(\d{4}-\d\d-\d\d\)", printed)
    assert "- Resting systolic pressure: no result\n" in printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_to_a_file_leads_to_one(page):
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
