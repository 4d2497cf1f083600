import asyncio

import pytest
from sqlalchemy.exc import StatementError

from models.paging import Paging
from models.predictions import prediction_row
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
