"""Every subject's queries, on one database."""

from store.audit import Audit
from store.claims import Claims
from store.cohorts import Cohorts
from store.database import Database
from store.jobs import Jobs
from store.journal import Journal
from store.keys import Keys, Tokens
from store.services import Services


class Store:
    def __init__(self, url: str) -> None:
        self.database = Database(url)
        self.journal = Journal(self.database)
        self.audit = Audit(self.database)
        self.claims = Claims(self.database)
        self.cohorts = Cohorts(self.database)
        self.jobs = Jobs(self.database)
        self.keys = Keys(self.database)
        self.services = Services(self.database)
        self.tokens = Tokens(self.database)

    def close(self) -> None:
        self.journal.close()
        self.database.close()
