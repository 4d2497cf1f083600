import asyncio

import pytest
from sqlalchemy.exc import StatementError

from models.audit import audit_row
from models.jobs import Kind
from models.paging import Paging
from models.predictions import prediction_row, queued
from tests.records import a_prediction


def row(**fields):
    return prediction_row(a_prediction(**fields))


@pytest.mark.parametrize("fault", [{"idempotency_key": "taken"}, {"result": {"text": "\ud800"}}])
def test_a_row_that_cannot_be_stored_fails_alone(store, fault):
    async def commit_together():
        commits = (store.group_commit.commit(row(**fault) if n == 50 else row()) for n in range(100))
        return await asyncio.gather(*commits, return_exceptions=True)

    store.group_commit.write(row(idempotency_key="taken"))
    errors = asyncio.run(commit_together())
    assert [n for n, error in enumerate(errors) if error] == [50]
    assert isinstance(errors[50], StatementError)
    assert len(store.predictions.page(Paging(200), False, None).items) == 100
    with pytest.raises(StatementError):
        store.group_commit.write(row(**fault))


@pytest.mark.parametrize("neighbours", [0, 5])
def test_rows_commit_together_or_not_at_all_and_only_then_are_announced(store, neighbours):
    announced = {}

    async def queue(prediction, caller):
        def announce():
            announced[prediction.id] = store.jobs.get(Kind.PREDICTION, prediction.id).status

        audited = audit_row(caller, "a name", "prediction.create", prediction.id, None)
        await store.group_commit.commit(*queued(prediction)[1], audited, on_commit=announce)

    async def queue_all():
        # An entry with no caller cannot be stored.
        commits = (queue(a_prediction(), caller) for caller in [None, *["someone"] * neighbours])
        return await asyncio.gather(*commits, return_exceptions=True)

    assert isinstance(asyncio.run(queue_all())[0], StatementError)
    stored = [each.id for each in store.predictions.page(Paging(9), False).items]
    assert announced == dict.fromkeys(stored, "queued")
    assert len(stored) == store.claims.backlog("quick").waiting == neighbours
