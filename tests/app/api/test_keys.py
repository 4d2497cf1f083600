import json
import time

import pytest

from app import demo
from tests.deployment import WAIT, Api, body


def status_of(client, model):
    return client.post("/v1/predictions", json={"model": model, "patient": {}}, headers=WAIT).status_code


def test_a_key_is_stored_hashed_and_never_shown_again(api, deployment):
    client = api.with_new_key("predict")
    listed = body(api.get("/v1/keys"))
    assert client.key_id in [key["id"] for key in listed["items"]]
    assert client.key not in json.dumps(listed)
    assert not any(client.key.encode() in file.read_bytes() for file in deployment.data_dir.iterdir())


def test_a_key_from_the_command_line_works_until_it_is_revoked_there(api, deployment, model):
    client = Api(deployment.url, deployment.run("keys", "create", "--name", "Ward 7").stdout.strip())
    assert status_of(client, model) == 200
    [line] = [line for line in deployment.run("keys", "list").stdout.splitlines() if line.endswith("Ward 7")]
    assert deployment.run("keys", "revoke", line.split()[0]).returncode == 0
    assert "revoked" in body(client.get("/v1/services"), 401)["detail"]


def test_a_key_expires(api):
    client = api.with_new_key("predict", expires_in_days=0.01 / 86_400)
    time.sleep(0.02)
    assert "expired" in body(client.get("/v1/services"), 401)["detail"]


def test_a_limited_key_reaches_only_its_services(api, cohort):
    ours, theirs = api.fit(cohort), api.fit(cohort)
    api.publish("ours", ours)
    api.publish("theirs", theirs)
    client = api.with_new_key("predict", services=["ours"])
    assert [status_of(client, name) for name in ("ours", ours, "theirs", theirs)] == [200, 200, 403, 403]
    assert [service["name"] for service in body(client.get("/v1/services"))["items"]] == ["ours"]
    assert client.get("/v1/services/theirs").status_code == 403
    too_strong = api.post("/v1/keys", json={"name": "x", "role": "model", "services": ["ours"]})
    assert "only a predict key" in body(too_strong, 422)["detail"]
    assert (
        client.post("/v1/batches", data={"model": "theirs"}, files={"file": b"age\n50\n"}).status_code == 403
    )


def test_a_key_reads_only_its_own_predictions_and_batches(api, model):
    owner, other = api.with_new_key("predict"), api.with_new_key("predict")
    prediction = owner.post("/v1/predictions", json={"model": model, "patient": {}}, headers=WAIT)
    batch = owner.post(
        "/v1/batches", data={"model": model}, files={"file": b"age,sex\n50,male\n"}, headers=WAIT
    )
    for address in (
        prediction.headers["Location"],
        batch.headers["Location"],
        batch.headers["Location"] + "/rows",
    ):
        assert [client.get(address).status_code for client in (owner, api, other)] == [200, 200, 404]
    assert other.delete(prediction.headers["Location"]).status_code == 404
    assert body(other.get("/v1/predictions"))["items"] == body(other.get("/v1/batches"))["items"] == []


@pytest.mark.parametrize(("method", "section"), [("path", "paths"), ("rules", "rules")])
def test_groups_of_under_five_are_withheld_from_a_predict_key(api, method, section):
    # Each level is common, so that only their combination is small.
    rare, five = {"kind": "a", "site": "x"}, {"kind": "b", "site": "x"}
    rows = ["a,x,yes"] * 4 + ["b,x,yes"] * 5 + ["c,x,no"] * 60 + [f"{kind},y,no" for kind in "aabbc" * 20]
    cohort = api.upload("\n".join(["kind,site,died", *rows]), "died")["id"]
    options = {"structure": "global"} if method == "rules" else {}
    model = api.fit(cohort, method, estimate="paper", **options)
    client = api.with_new_key("predict")
    assert api.predict(model, rare)[section][0]["counts"] == {"no": 0, "yes": 4}
    assert client.predict(model, five)[section][0]["counts"] == {"no": 0, "yes": 5}

    request = {"json": {"model": model, "patient": rare}, "headers": {"Idempotency-Key": method}}
    polled = body(client.get(client.post("/v1/predictions", **request).headers["Location"], headers=WAIT))
    repeated = body(client.post("/v1/predictions", **request))
    for result in (client.predict(model, rare), polled["result"], repeated["result"]):
        assert result[section] == [{"withheld": True, "reason": "Fewer than 5 past patients meet it."}]


def test_the_audit_log_says_who_did_and_read_what(api, model):
    client = Api(api.base_url, body(api.post("/v1/keys", json={"name": "=ward"}), 201)["key"])
    prediction = client.finish("predictions", model=model, patient=demo.PATIENT)["id"]
    api.get(f"/v1/predictions/{prediction}")
    api.delete(f"/v1/predictions/{prediction}")
    entries = body(api.get("/v1/audit", params={"subject": prediction}))["items"]
    assert [(entry["caller_name"], entry["action"]) for entry in reversed(entries)] == [
        ("=ward", "prediction.create"),
        ("admin key", "prediction.read"),
        ("admin key", "prediction.delete"),
    ]
    exported = api.get("/v1/audit/export", params={"subject": prediction}).text.splitlines()
    assert len(exported) == 4
    assert ",'=ward," in exported[-1]
    assert body(api.get("/v1/audit", params={"since": "2999-01-01"}))["items"] == []
