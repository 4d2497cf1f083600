import io
import sqlite3

import pytest
from sqlalchemy import event, func, select
from sqlalchemy.exc import IntegrityError

from models.db.blobs import absent_owners, blobs, sweep_request
from models.db.database import Database
from models.errors import Conflict, NotFound
from models.jobs import Job, Kind, jobs
from models.payloads import NoPayload

LARGE = bytes(range(256)) * 70_000
UNSTORABLE = jobs, {"id": "lacks its other columns"}


def add(store, *also):
    job = Job(kind=Kind.CHUNK, caller="", payload=NoPayload())
    store.jobs.add([job], [(job, {"file": io.BytesIO(LARGE)})], *also)
    return job.id


def count(store, table):
    return store.database.read(select(func.count().label("rows")).select_from(table))[0]["rows"]


def test_a_large_blob_comes_and_goes_in_short_transactions_that_a_sweep_leaves_alone(store):
    sizes = []

    def note(connection):
        sizes.append(connection.scalar(select(func.coalesce(func.sum(func.length(blobs.c.data)), 0))))

    event.listen(store.database.engine, "commit", note)
    job = Job(kind=Kind.CHUNK, caller="", payload=NoPayload())
    with store.blobs.staged([(job.id, "file", io.BytesIO(LARGE))]) as rest:
        store.database.write_and_pause(sweep_request())
        store.blobs.sweep()
        store.jobs.add([job], (), *rest)
    assert b"".join(store.blobs.pieces(job.id, "file")) == LARGE

    store.deletions.job(job.id)
    steps = [abs(after - before) for before, after in zip([0, *sizes], sizes, strict=False)]
    assert 0 < max(steps) < len(LARGE) / 3
    assert count(store, blobs) == count(store, absent_owners) == 0


def test_an_owner_that_cannot_be_stored_leaves_no_pieces(store):
    with pytest.raises(IntegrityError):
        add(store, UNSTORABLE)
    assert count(store, blobs) == count(store, jobs) == 0


def test_a_deletion_and_its_audit_entry_commit_together(store):
    job_id = add(store)
    with pytest.raises(Conflict):
        store.deletions.job(job_id, UNSTORABLE)
    assert b"".join(store.blobs.pieces(job_id, "file")) == LARGE


def test_a_deletion_that_a_crash_cut_short_is_finished_later_and_never_read_short(store):
    job_id = add(store)
    reading = store.blobs.pieces(job_id, "file")
    next(reading)
    store.database.write_and_pause(jobs.delete(), sweep_request())
    store.blobs.sweep()
    assert count(store, blobs) == 0
    with pytest.raises(NotFound):
        list(reading)


def test_an_old_sqlite_is_refused_with_the_cause(monkeypatch, tmp_path):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(Conflict, match=r"needs 3\.35"):
        Database(f"sqlite:///{tmp_path / 'bedside.db'}")
