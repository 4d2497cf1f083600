import csv
import io

import pytest
from sklearn.metrics import log_loss, roc_auc_score

from app import demo
from tests.deployment import WAIT, body
from tests.programs import eventually

PATHS = [{"name": "path"}, {"name": "path", "criterion": "gain"}]


def test_the_figures_can_be_recomputed_from_the_exported_predictions(api, cohort):
    evaluation = api.finish("evaluations", cohort=cohort, methods=PATHS, folds=3)
    rows = list(csv.DictReader(io.StringIO(api.get(f"/v1/evaluations/{evaluation['id']}/predictions").text)))
    for method in evaluation["result"]["methods"]:
        own = [row for row in rows if row["method"] == method["method"]]
        events, risks = [row["outcome"] == "yes" for row in own], [float(row["p_yes"]) for row in own]
        assert len(own) == evaluation["result"]["rows"]
        assert method["metrics"]["auc"]["value"] == pytest.approx(roc_auc_score(events, risks))
        assert method["metrics"]["log_loss"]["value"] == pytest.approx(log_loss(events, risks), abs=1e-6)


def test_a_stored_model_is_validated_on_a_second_cohort(api):
    header, *rows = demo.COHORT.read_text().splitlines(keepends=True)
    first, second = (api.upload(header + "".join(part))["id"] for part in (rows[:200], rows[200:]))
    result = api.finish("evaluations", model=api.fit(first), cohort=second)["result"]
    assert (result["kind"], result["rows"] + result["left_out"]["refused"]) == ("outside", len(rows) - 200)
    assert result["methods"][0]["metrics"]["auc"]["value"] > 0.7


def test_an_evaluation_shows_progress_and_can_be_cancelled(api, cohort):
    started = api.post(
        "/v1/evaluations", json={"cohort": cohort, "methods": PATHS, "folds": 100, "repeats": 10}
    )
    address = started.headers["Location"]
    eventually(lambda: body(api.get(address))["progress"] > 0)
    assert api.get(f"{address}/predictions").status_code == 409
    cancelled = body(api.post(f"{address}/cancel"))
    assert cancelled["status"] == "cancelled"
    assert 0 < cancelled["progress"] < 1
    api.fit(cohort)
    assert body(api.get(address, headers=WAIT)) == cancelled


def test_a_design_that_the_cohort_cannot_bear_is_refused(api, cohort):
    problem = body(api.post("/v1/evaluations", json={"cohort": cohort, "group": "ward"}), 422)
    assert problem["errors"][0]["field"] == "group"


def test_first_publishing_brings_one_cross_validation(api, cohort):
    model = api.fit(cohort)
    assert "validation" not in body(api.get(f"/v1/models/{model}"))
    api.publish("checked", model)
    api.publish("checked-again", model)
    validation = eventually(lambda: body(api.get("/v1/models/checked"))["validation"].get("result"))
    assert validation["folding"]["folds"] == 5
    assert body(api.get(f"/v1/models/{model}"))["services"] == ["checked", "checked-again"]
    [only] = body(api.get("/v1/evaluations", params={"model": model}))["items"]
    assert api.delete(f"/v1/evaluations/{only['id']}").status_code == 409
