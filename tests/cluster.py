"""A deployment on Postgres, with ways to watch its jobs and to hold them up from outside."""

from contextlib import contextmanager, suppress

import psutil
import psycopg

from tests.deployment import Deployment, family, is_gone

# Counts each time that a prediction's end is written, whoever writes it.
_COUNT_ENDINGS = """
CREATE TABLE endings (job text);
CREATE FUNCTION note_ending() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN INSERT INTO endings VALUES (new.id); RETURN NULL; END';
CREATE TRIGGER ending AFTER UPDATE OF status ON predictions FOR EACH ROW EXECUTE FUNCTION note_ending();
"""


def job_id(address):
    return address.rpartition("/")[2]


class Cluster(Deployment):
    """Without a `broker_url`, the server runs the jobs. `through` stands between Bedside and Postgres."""

    def __init__(self, folder, postgres, through=None, **settings):
        self.database_url = postgres.new_database()
        url = self.database_url.replace(f":{postgres.port}/", f":{(through or postgres).port}/")
        super().__init__(folder, database_url=url, **settings)
        self.workers = []

    def sql(self, query, *parameters):
        with psycopg.connect(self.database_url) as connection:
            cursor = connection.execute(query, parameters or None)
            return cursor.fetchall() if cursor.description else None

    def count_endings(self):
        self.sql(_COUNT_ENDINGS)

    def count(self, *statuses):
        return self.sql("SELECT count(*) FROM jobs WHERE status = ANY(%s)", list(statuses))[0][0]

    def attempts(self, address):
        return self.sql("SELECT attempts FROM jobs WHERE id = %s", job_id(address))[0][0]

    def keep_workers(self, count):
        """Start as many as are missing."""
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        self.workers += [self.add_worker() for _ in range(count - len(self.workers))]
        return self

    @contextmanager
    def holding(self, table):
        """A job that reads this table stays under way, alive and using no processor, until the block ends."""
        with suppress(psycopg.OperationalError), psycopg.connect(self.database_url) as connection:
            connection.execute(f"LOCK TABLE {table}")
            yield

    def held_processes(self):
        """Our processes that `holding` is holding up."""
        waiting = "SELECT client_port FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
        ports, held = {port for (port,) in self.sql(waiting)}, set()
        # Listing a process's connections is slow, and this is polled.
        if not ports:
            return set()
        for top in self._processes:
            for process in family(top) if top.poll() is None else ():
                with suppress(psutil.NoSuchProcess):
                    if any(each.laddr.port in ports for each in process.net_connections("tcp")):
                        held.add(process)
        return {process for process in held if not is_gone(process)}
