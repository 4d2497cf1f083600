import csv
import io
import json

import pytest

from tests.deployment import WAIT, body


def score(api, model, table):
    return api.post("/v1/batches", data={"model": model}, files={"file": table}, headers=WAIT)


def test_rows_come_back_in_order_and_a_bad_one_fails_alone(api, model):
    patients = [{"mrn": f"{n:05}", "age": 30 + n % 45, "sex": ("male", "female")[n % 2]} for n in range(1300)]
    patients[700]["sex"] = "=cmd"
    table = "mrn,age,sex\n" + "".join("{mrn},{age},{sex}\n".format(**patient) for patient in patients)
    batch = body(score(api, model, table))
    assert batch["result"] == {"rows": 1300, "scored": 1299, "refused": 1}
    assert "cholesterol" in batch["notices"][0]

    address = f"/v1/batches/{batch['id']}/rows"
    rows = list(csv.DictReader(io.StringIO(api.get(address).text)))
    lines = [json.loads(line) for line in api.get(address, params={"format": "json"}).text.splitlines()]
    assert [row["mrn"] for row in rows] == [line["mrn"] for line in lines] == [p["mrn"] for p in patients]
    assert [n for n, row in enumerate(rows) if row["error"]] == [700]
    assert lines[700]["p_yes"] is None
    for n in (0, 499, 500, 701, 1299):
        alone = api.predict(model, {"age": patients[n]["age"], "sex": patients[n]["sex"]})
        assert float(rows[n]["p_yes"]) == lines[n]["p_yes"] == pytest.approx(alone["probabilities"]["yes"])


def test_a_file_with_only_variables_gets_only_scores(api, model):
    batch = body(score(api, model, "age,sex\n50,male\n"))
    assert api.get(f"/v1/batches/{batch['id']}/rows").text.splitlines()[0] == "p_no,p_yes,error,scoring_notes"


def test_a_file_of_something_else_is_refused(api, model):
    assert (
        "none of the model's variables" in body(score(api, model, "colour,shape\nred,round\n"), 422)["detail"]
    )
