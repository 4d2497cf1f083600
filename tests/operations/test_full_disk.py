"""A real disk that fills: a small tmpfs, which only root can mount."""

import os
import random
import subprocess
from contextlib import contextmanager, suppress

import pytest

from app import demo
from tests.deployment import WAIT, Deployment, body
from tests.programs import eventually, require


@contextmanager
def small_disk(folder, megabytes):
    folder.mkdir()
    if subprocess.run(
        [require("mount"), "-t", "tmpfs", "-o", f"size={megabytes}m", "small", folder]
    ).returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("a tmpfs cannot be mounted")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk):
    with suppress(OSError), (disk / "filler").open("ab", buffering=0) as file:
        while True:
            file.write(bytes(1 << 16))


def table(megabytes):
    draw = random.Random(0)
    rows = (f"{draw.random():.4f},{draw.randbytes(500).hex()},{n % 2}\n" for n in range(1000 * megabytes))
    return "x,note,died\n" + "".join(rows)


@pytest.fixture(scope="module")
def cramped(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cramped")
    with small_disk(folder / "data", 64) as data, small_disk(folder / "tmp", 200) as temporary:
        deployment = Deployment(folder)
        deployment.environment["TMPDIR"] = str(temporary)
        with deployment:
            yield deployment.serve().admin, data, temporary


def test_a_full_database_disk_is_named_and_room_can_be_made(cramped):
    api, disk, _ = cramped
    model = api.fit(api.upload()["id"])
    large = api.upload(table(20), "died")["id"]
    eventually((disk / "bedside.db-reserve").exists)
    fill(disk)

    refused = api.post("/v1/cohorts", files={"file": table(9)}, data={"outcome": "died"})
    assert "disk is full" in body(refused, 503)["detail"]
    assert body(api.get("/readyz"), 503)["checks"]["disk"] is False
    request = {"model": model, "patient": demo.PATIENT}
    assert "disk is full" in body(api.post("/v1/predictions", json=request, headers=WAIT), 503)["detail"]

    assert large in api.get("/v1/cohorts").text
    assert api.delete(f"/v1/cohorts/{large}").status_code == 204
    eventually(lambda: api.get("/readyz").is_success)
    assert api.predict(model)["event"] == "yes"
    (disk / "filler").unlink()


def test_an_upload_that_would_not_fit_leaves_nothing_behind(cramped):
    api, *_ = cramped
    refused = api.post("/v1/cohorts", files={"file": table(70)}, data={"outcome": "died"})
    assert "disk is full" in body(refused, 503)["detail"]
    eventually(lambda: api.get("/readyz").is_success)
    assert api.upload(table(20), "died")["rows"] == 20_000


def test_a_full_folder_for_uploads_is_named(cramped):
    api, _, disk = cramped
    fill(disk)
    for file in (table(2), demo.COHORT.read_bytes()):
        refused = api.post("/v1/cohorts", files={"file": file}, data={"outcome": "died"})
        assert "TMPDIR" in body(refused, 503)["detail"]
    assert body(api.get("/readyz"), 503)["checks"]["temporary_files"] is False
    (disk / "filler").unlink()
    assert api.get("/readyz").is_success
