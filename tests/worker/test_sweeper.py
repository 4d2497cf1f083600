import time

import pytest
from sqlalchemy import text

from models.fields import first_id
from models.jobs import Job, Kind
from models.payloads import NoPayload
from models.predictions import prediction_row
from tests.records import a_prediction
from worker.settings import Settings
from worker.sweeper import Sweeper

DAY = 86_400


@pytest.mark.parametrize("days", [None, 30])
def test_retention_removes_only_answers_that_ended_long_enough_ago(store, days):
    def add(kind, created, finished):
        times = {
            "created_at": time.time() - created * DAY,
            "finished_at": finished and time.time() - finished * DAY,
        }
        status = "done" if finished else "queued"
        made = {"id": first_id(times["created_at"]), "status": status, "caller": "", **times}
        if kind == Kind.PREDICTION:
            store.group_commit.write(prediction_row(a_prediction(**made)))
            return {made["id"]}
        job = Job(kind=kind, payload=NoPayload(), **made)
        family = [job, *job.split(Kind.CHUNK, 2 * (kind == Kind.BATCH))]
        store.jobs.add(family, ())
        return {each.id for each in family}

    old = add(Kind.PREDICTION, 31, 31) | add(Kind.BATCH, 32, 32)
    kept = add(Kind.PREDICTION, 29, 29) | add(Kind.PREDICTION, 33, None) | add(Kind.BATCH, 34, 1)
    kept |= add(Kind.MODEL, 35, 35) | add(Kind.EVALUATION, 36, 36)

    sweeper = Sweeper(Settings(retention_days=days), store, executor=None)
    sweeper.stop()
    sweeper.tidy()
    left = store.database.read(text("SELECT id FROM jobs UNION SELECT id FROM predictions"))
    assert {row["id"] for row in left} == (kept if days else kept | old)
