"""The examples of docs/python.md, run as written."""

import re

import pytest

from tests.deployment import ROOT

EXAMPLES = re.findall("```python\n(.+?)```", (ROOT / "docs" / "python.md").read_text(), re.DOTALL)


@pytest.mark.filterwarnings("ignore::bedside.ReadingWarning")
@pytest.mark.parametrize(("number", "printed"), [(0, r"(?s)p_yes.*'chest_pain'.*Choose"), (1, r"\[0\.[89]")])
def test_each_example_runs(number, printed, monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    exec(EXAMPLES[number], {})
    assert re.search(printed, capsys.readouterr().out)
