import gzip
import json
from pathlib import Path

import pytest

from app import demo
from models.tables import FORMAT
from tests.deployment import Api, Deployment, body
from tests.formats.snapshot import answers, stored


def assert_holds(now, then, place=""):
    """A later release may say more, but nothing less or different."""
    if isinstance(then, dict):
        for name, value in then.items():
            assert_holds(now[name], value, f"{place}.{name}")
    elif isinstance(then, list):
        for number, (new, old) in enumerate(zip(now, then, strict=True)):
            assert_holds(new, old, f"{place}[{number}]")
    else:
        assert now == (pytest.approx(then, abs=1e-9) if isinstance(then, float) else then), place


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_released_data_folder_opens_whole_and_gives_the_same_answers(number, tmp_path):
    released = Path(__file__).parent / str(number)
    said = json.loads(gzip.decompress((released / "said.json.gz").read_bytes()))
    with Deployment(tmp_path) as deployment:
        deployment.data_dir.mkdir()
        (deployment.data_dir / "bedside.db").write_bytes(
            gzip.decompress((released / "bedside.db.gz").read_bytes())
        )
        api = deployment.serve().admin
        assert_holds(body(api.get("/v1/audit?limit=1000"))["items"][-len(said["audit"]) :], said["audit"])
        assert_holds(stored(api), said["stored"])
        assert_holds(answers(api), said["answers"])
        assert Api(deployment.url, said["key"]).predict(demo.SERVICE)["event"] == "yes"
        # The uploaded file is there too, for a new version to be read from.
        [cohort] = body(api.get("/v1/cohorts"))["items"]
        assert body(api.put(f"/v1/cohorts/{cohort['id']}/dictionary", json={}), 201)["rows"] == cohort["rows"]
