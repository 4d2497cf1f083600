import csv
import io
import json
import sqlite3
from contextlib import closing

import polars as pl
import pytest

from tests.deployment import WAIT, body
from tests.tables import as_csv, as_parquet, as_rows, as_workbook, ward


def score(api, model, table, **fields):
    return api.post("/v1/batches", data={"model": model, **fields}, files={"file": table}, headers=WAIT)


def scored(api, batch):
    return list(csv.DictReader(io.StringIO(api.get(f"/v1/batches/{batch['id']}/rows").text)))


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


def test_every_row_keeps_its_place_and_has_its_notes(api, model):
    table = as_workbook(old=[["age"], [50]], new=[["bed", "Age"], [1, 25], [2], [], [4, 61]])
    batch = body(score(api, model, ("today.xlsx", table), sheet="new"))
    assert (batch["file_name"], batch["result"]) == (
        "today.xlsx",
        {"rows": 4, "scored": 2, "refused": 0, "empty": 2},
    )
    rows = scored(api, batch)
    assert [bool(row["p_yes"]) for row in rows] == [True, False, False, True]
    assert [row["scoring_notes"][:11] for row in rows] == ["'age' is 25", "Nothing was", "Nothing was", ""]
    assert body(score(api, model, table, separator=";;"), 422)["errors"][0]["field"] == "separator"


def test_a_level_that_one_past_patient_had_is_not_used(api):
    past = as_csv(as_rows(ward(job=["clerk", "cook"] * 29 + ["diver", "cook"])))
    model = api.fit(api.upload(past, "died")["id"], "logistic")
    rare, unknown, common = scored(api, body(score(api, model, "age,job\n60,diver\n60,\n60,cook\n")))
    assert rare["p_yes"] == unknown["p_yes"] != common["p_yes"]
    assert ("was not used" in rare["scoring_notes"], common["scoring_notes"]) == (True, "")


def test_scored_rows_with_a_reference_are_kept_as_predictions(deployment, api, model):
    def kept():
        with closing(sqlite3.connect(deployment.data_dir / "bedside.db")) as database:
            query = "SELECT reference, risk FROM predictions WHERE service = 'by-reference' ORDER BY id"
            return database.execute(query).fetchall()

    api.publish("by-reference", model)
    table = "visit,age\n00071,61\n00072,920\n00073,\n,50\n" + "".join(
        f"{k % 900:03},{30 + k % 40}\n" for k in range(1200)
    )
    batch = body(score(api, "by-reference", table, reference="visit"))
    expected = [
        (row["visit"], float(row["p_yes"])) for row in scored(api, batch) if row["visit"] and row["p_yes"]
    ]
    assert (len(expected), kept()) == (1201, expected)
    outcomes = [{"reference": reference, "outcome": "yes"} for reference in ("00071", "00072", "71")]
    matched = body(api.post("/v1/services/by-reference/outcomes", json={"outcomes": outcomes}))
    assert (matched["recorded"], len(matched["unmatched"])) == (1, 2)
    assert body(score(api, model, table, reference="bed"), 422)["errors"][0]["field"] == "reference"
    api.delete(f"/v1/batches/{batch['id']}")
    assert kept() == []


def test_one_long_note_in_every_row_is_refused(api, model):
    notes = pl.DataFrame({"age": [50] * 250_000}).with_columns(note=pl.lit("x" * 30_000).cast(pl.Categorical))
    assert "bytes of text" in body(score(api, model, as_parquet(notes)), 413)["detail"]
