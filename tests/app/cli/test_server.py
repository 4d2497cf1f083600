"""`bedside serve` on SQLite: killed, stopped, backed up, and run as two processes."""

import shutil
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import pytest
from prometheus_client.parser import text_string_to_metric_families

from app import demo
from tests.cluster import job_id
from tests.deployment import Api, Deployment, family, is_gone
from tests.monitored import recording_outcomes
from tests.programs import eventually

IN_FLIGHT = 500
# Keeps predictions in flight for as long as it exists: a few are claimed, and none can end.
HOLD = """
CREATE TRIGGER hold_ends BEFORE DELETE ON jobs WHEN old.kind = 'prediction' BEGIN SELECT RAISE(IGNORE); END;
CREATE TRIGGER hold_claims BEFORE UPDATE ON jobs WHEN old.kind = 'prediction'
    AND new.claim != coalesce(old.claim, '') AND (SELECT count(*) FROM jobs WHERE lease_until > 0) >= 4
BEGIN SELECT RAISE(IGNORE); END
"""
RELEASE = "DROP TRIGGER hold_ends; DROP TRIGGER hold_claims"


@pytest.fixture(scope="module")
def lone(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("lone"), lease_seconds=3, max_attempts=100) as deployment:
        deployment.cohort = deployment.serve().admin.upload()["id"]
        deployment.model = deployment.admin.fit(deployment.cohort)
        yield deployment


def sql(deployment, query):
    with closing(sqlite3.connect(deployment.data_dir / "bedside.db", timeout=60)) as connection:
        return connection.execute(query).fetchall()


def run_script(deployment, script):
    with closing(sqlite3.connect(deployment.data_dir / "bedside.db", timeout=60)) as connection:
        connection.executescript(script)


def count_predictions(deployment):
    joined = "predictions LEFT JOIN jobs USING (id) WHERE batch IS NULL"
    return dict(
        sql(
            deployment, f"SELECT coalesce(jobs.status, predictions.status), count(*) FROM {joined} GROUP BY 1"
        )
    )


def is_private(path):
    return not stat.S_IMODE(path.stat().st_mode) & 0o077


def test_kill_9_loses_nothing_and_leaves_no_process(lone):
    with recording_outcomes(lone.admin, "ward", lone.model, partial(sql, lone)):
        run_script(lone, HOLD)
        addresses = lone.admin.queue_predictions(lone.model, [demo.PATIENT] * IN_FLIGHT)
        evaluation = lone.admin.start("evaluations", cohort=lone.cohort, methods=[{"name": "path"}], folds=4)
        eventually(lambda: "running" in count_predictions(lone))
        processes = family(lone.server)
        lone.server.kill()
        eventually(lambda: all(map(is_gone, processes)))
        assert len(processes) > 1
        assert count_predictions(lone).keys() <= {"queued", "running"}

        run_script(lone, RELEASE)
        lone.serve()
    eventually(lambda: count_predictions(lone) == {"done": IN_FLIGHT}, 120)
    assert len(sql(lone, "SELECT DISTINCT result FROM predictions WHERE batch IS NULL")) == 1
    assert lone.admin.ended(addresses[0])["result"] == lone.admin.predict(lone.model)
    assert lone.admin.ended(evaluation)["status"] == "done"


def test_a_backup_of_a_running_server_restores(lone, tmp_path):
    lone.admin.publish("heart", lone.model)
    clinician = lone.admin.with_new_key("predict")
    stored = clinician.finish("predictions", model="heart", patient=demo.PATIENT)
    backup = tmp_path / "backup.db"
    assert lone.run("backup", backup).returncode == 0
    assert is_private(backup)
    assert "exists already" in lone.run("backup", backup).stderr

    # With no key set, so that the folder gets its key file too.
    with Deployment(tmp_path / "restored", admin_key="") as restored:
        restored.data_dir.mkdir(mode=0o700)
        shutil.copy(backup, restored.data_dir / "bedside.db")
        api = Api(restored.serve().url, clinician.key)
        assert api.ended(f"/v1/predictions/{stored['id']}") == stored
        assert api.predict("heart") == stored["result"]
        assert is_private(restored.data_dir / "admin.key")


def test_the_data_folder_is_private(lone):
    eventually((lone.data_dir / "bedside.db-reserve").exists)
    files = list(lone.data_dir.iterdir())
    assert {file.name for file in files} == {
        "bedside.db",
        "bedside.db-wal",
        "bedside.db-shm",
        "bedside.db-reserve",
    }
    assert all(map(is_private, [lone.data_dir, *files]))


def test_a_stop_tells_a_waiting_caller_where_to_poll(lone):
    run_script(lone, HOLD)
    headers = {"Idempotency-Key": "the same twice"}
    request = {"url": "/v1/predictions", "json": {"model": lone.model, "patient": {}}}
    address = lone.admin.post(**request, headers=headers).headers["Location"]
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(lone.admin.post, **request, headers=headers | {"Prefer": "wait=120"})
        # The server has read the waiting request by the time that it has tried the job again.
        eventually(lambda: sql(lone, f"SELECT 1 FROM jobs WHERE id = '{job_id(address)}' AND attempts > 1"))
        lone.server.terminate()
        assert (waiting.result().status_code, waiting.result().headers["Location"]) == (202, address)
    assert lone.server.wait(60) == 0
    run_script(lone, RELEASE)
    assert lone.serve().admin.ended(address)["status"] == "done"


def test_two_server_processes_act_as_one(tmp_path):
    with Deployment(tmp_path, processes=1) as deployment:
        api = deployment.serve("--workers", "2").admin
        eventually(lambda: len(deployment.logged("ready")) == 2, 600)
        model = api.fit(api.upload()["id"])
        clinician = api.with_new_key("predict")

        def processes_that_said(status):
            """Each call is on a new connection, which either process may take."""
            request = {"model": model, "patient": demo.PATIENT}
            answer = clinician.post("/v1/predictions", json=request, headers={"Connection": "close"})
            assert answer.status_code == status
            return {line["process"] for line in deployment.logged("request") if line["status"] == status}

        eventually(lambda: len(processes_that_said(202)) == 2)
        assert deployment.run("keys", "revoke", clinician.key_id).returncode == 0
        eventually(lambda: len(processes_that_said(401)) == 2)
        eventually(lambda: count_predictions(deployment).keys() == {"done"})

        accepted = sum(
            sample.value
            for metric in text_string_to_metric_families(api.get("/metrics").text)
            for sample in metric.samples
            if sample.name == "bedside_request_seconds_count" and sample.labels["status"] == "202"
        )
        assert accepted == count_predictions(deployment)["done"]

        processes = family(deployment.server)
        deployment.server.terminate()
        assert deployment.server.wait(60) == 0
        eventually(lambda: all(map(is_gone, processes)))
