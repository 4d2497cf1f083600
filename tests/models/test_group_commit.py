import asyncio

import pytest
from sqlalchemy.exc import StatementError

from models.job import Job, Kind
from models.jobs import job_row
from models.pages import Paging


def row(**fields):
    return job_row(Job(**{"kind": Kind.PREDICTION, "caller": "", "request": {}} | fields))


@pytest.mark.parametrize("fault", [{"replay_key": "taken"}, {"request": {"text": "\ud800"}}])
def test_a_row_that_cannot_be_stored_fails_alone(store, fault):
    async def commit_together():
        commits = (store.group_commit.commit(row(**fault) if n == 50 else row()) for n in range(100))
        return await asyncio.gather(*commits, return_exceptions=True)

    store.group_commit.write(row(replay_key="taken"))
    errors = asyncio.run(commit_together())
    assert [n for n, error in enumerate(errors) if error] == [50]
    assert isinstance(errors[50], StatementError)
    assert len(store.jobs.page(Kind.PREDICTION, Paging(200), results=False).items) == 100
    with pytest.raises(StatementError):
        store.group_commit.write(row(**fault))
