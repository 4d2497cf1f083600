"""Cancelling, deleting, replacing and monitoring, on Postgres with a Celery worker and two servers."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests import monitored
from tests.cluster import Cluster, job_id
from tests.deployment import Api, body
from tests.monitored import Ward, fit_ward
from tests.programs import Redis, eventually, free_port


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, postgres):
    with (
        closing(Redis()) as broker,
        Cluster(tmp_path_factory.mktemp("services"), postgres, broker_url=broker.url, processes=1) as cluster,
    ):
        port = free_port()
        cluster.serve().start("serve", "--port", str(port))
        cluster.other = Api(f"http://127.0.0.1:{port}", cluster.admin.key)
        cluster.keep_workers(1)
        eventually(lambda: cluster.other.get("/readyz").is_success, 300, ignoring=Exception)
        cluster.model = fit_ward(cluster.admin)
        yield cluster


def test_two_servers_count_each_patient_once_and_raise_one_alarm(cluster):
    cluster.admin.publish("watched", cluster.model)
    ward, other = Ward(cluster.admin, "watched"), Ward(cluster.other, "watched")
    references, risks = ward.score(1500)
    outcomes = [
        {"reference": r, "outcome": o} for r, o in zip(references, monitored.happen(risks, 3), strict=True)
    ]
    with ThreadPoolExecutor() as callers:
        replies = [callers.submit(ward.record, *outcomes), callers.submit(other.record, *outcomes[::-1])]
    assert [reply.result()["recorded"] for reply in replies] == [1500, 1500]
    report = other.report(lambda report: report["use"] and report["alarms"])
    assert (report["outcomes"], report["owed"], sum(day["predictions"] for day in report["use"])) == (
        1500,
        0,
        1500,
    )
    eventually(lambda: cluster.logged("A monitoring alarm was raised"))
    assert len(cluster.logged("A monitoring alarm was raised")) == 1

    cohort = body(cluster.other.post("/v1/cohorts", data={"service": "watched"}), 201)["id"]
    cluster.admin.publish(
        "watched", cluster.admin.finish("models", recalibrate="watched", cohort=cohort)["id"]
    )
    assert other.report()["alarms"] == []
    assert cluster.admin.delete(f"/v1/batches/{ward.batch}").status_code == 204
    other.report(lambda report: (report["predictions"], report["outcomes"]) == (0, 0))
    assert "visit-" not in cluster.log.read_text()


def test_queued_predictions_are_cancelled_or_keep_their_version_through_a_replacement(cluster):
    api = cluster.admin
    # Nothing has loaded this model, so the worker has to read the table that is held.
    first = fit_ward(api)
    api.publish("replaced", first, title="First")
    with cluster.holding("blobs"):
        kept, cancelled = (
            api.start("predictions", model="replaced", patient={"age": 80}, reference=name) for name in "ab"
        )
        assert body(api.post(f"{cancelled}/cancel"))["status"] == "cancelled"
        cluster.other.put("/v1/services/replaced", json={"model": cluster.model, "title": "Second"})
    answer = api.ended(kept)
    assert (answer["status"], answer["model"], answer["version"]) == ("done", first, 1)
    ward = Ward(api, "replaced")
    assert ward.ask("c")["version"] == 2
    assert ward.record(*({"reference": name, "outcome": "no"} for name in "abc"))["unmatched"] == ["b"]

    assert api.delete(f"/v1/models/{cluster.model}").status_code == 409
    assert api.delete(f"/v1/models/{first}").status_code == 204
    assert cluster.other.put(ward.url, json={"version": 1}).status_code == 409
    assert api.ended(kept)["result"] == answer["result"]
    assert ward.record({"prediction": job_id(kept), "outcome": "yes"})["recorded"] == 1
    assert body(api.post("/v1/cohorts", data={"service": "replaced"}), 201)["classes"] == {"no": 1, "yes": 1}


def test_publishers_who_race_never_share_a_version(cluster):
    def publish(number):
        api = (cluster.admin, cluster.other)[number % 2]
        return api.put("/v1/services/raced", json={"model": cluster.model, "title": f"Title {number}"})

    with ThreadPoolExecutor(6) as publishers:
        replies = list(publishers.map(publish, range(6)))
    assert {reply.status_code for reply in replies} <= {200, 409}
    published = {reply.json()["version"]: reply.json()["title"] for reply in replies if reply.is_success}
    listed = body(cluster.admin.get("/v1/services/raced/versions"))["items"]
    assert {each["version"]: each["title"] for each in listed} == published
    assert body(cluster.admin.get("/v1/services/raced"))["version"] == max(published) == len(published)
