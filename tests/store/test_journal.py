import pytest
from sqlalchemy.exc import StatementError

from store.job import Job, Kind
from store.jobs import job_row
from store.pages import Paging


@pytest.mark.parametrize("fault", [{"replay_key": "taken"}, {"request": {"text": "\ud800"}}])
def test_a_row_that_cannot_be_stored_fails_alone(store, fault):
    def append(**fields):
        return store.journal.append(
            job_row(Job(**{"kind": Kind.PREDICTION, "caller": "", "request": {}} | fields))
        )

    append(replay_key="taken").result()
    commits = [append(**fault) if n == 50 else append() for n in range(100)]
    assert [n for n, commit in enumerate(commits) if commit.exception()] == [50]
    assert isinstance(commits[50].exception(), StatementError)
    assert len(store.jobs.page(Kind.PREDICTION, Paging(200), results=False).items) == 100
