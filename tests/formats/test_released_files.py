import json
from pathlib import Path

import pytest

import bedside
from tests.formats.snapshot_files import PATIENTS, risks

FILES = sorted(Path(__file__).parent.glob("files/*/*.bedside"))


@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_a_released_file_gives_the_risks_that_it_gave(file):
    said = json.loads(file.with_name("risks.json").read_text())[file.stem]
    model = bedside.load(file)
    assert risks(model) == {column: pytest.approx(then, abs=1e-9) for column, then in said.items()}
    patient = {name: value for name, value in PATIENTS[0].items() if name in model.schema.columns}
    for name, probability in model.explain(patient)["probabilities"].items():
        assert probability == pytest.approx(said[f"p_{name}"][0], abs=1e-9)
