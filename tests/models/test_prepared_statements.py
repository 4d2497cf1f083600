from contextlib import closing

from sqlalchemy import literal, select, text

from models.db.database import Database
from models.db.postgres import prepared
from tests.programs import PgBouncer


def prepared_after_use(url):
    with closing(Database(url)) as database:
        for _ in range(10):
            assert database.read(prepared(select(literal(1).label("marked")))) == [{"marked": 1}]
            database.read(select(literal(1).label("plain")))
        return [row["statement"] for row in database.read(text("SELECT * FROM pg_prepared_statements"))]


def test_marked_statements_are_prepared_but_never_through_a_pooler(postgres):
    url = postgres.new_database()
    (statement,) = prepared_after_use(url)
    assert "marked" in statement
    with closing(PgBouncer(postgres)) as pooler:
        assert prepared_after_use(url.replace(f":{postgres.port}/", f":{pooler.port}/")) == []
