import subprocess
import sys

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from models.db.columns import metadata
from models.db.migrate import migrate
from models.errors import Conflict
from tests.deployment import ROOT

# It waits, with its imports done, until its input closes.
REPLICA = """
import sys
from models.db.database import Database
from models.db.migrate import migrate
print(flush=True)
sys.stdin.read()
migrate(Database(sys.argv[1]))
"""


def test_the_migrations_make_the_tables_that_the_code_uses(store):
    with store.database.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_replicas_can_migrate_a_new_database_at_once(database_url):
    command = [sys.executable, "-c", REPLICA, database_url]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    replicas = [subprocess.Popen(command, cwd=ROOT, **pipes) for _ in range(3)]
    for replica in replicas:
        replica.stdout.readline()
    for replica in replicas:
        replica.stdin.close()
    assert [replica.wait() for replica in replicas] == [0, 0, 0]


def test_a_later_release_s_database_is_refused(store):
    with store.database.transaction() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Conflict, match="later release"):
        migrate(store.database)
