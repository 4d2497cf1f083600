"""Every subject's queries, on one database."""

from models.audit import Audit
from models.claims import Claims
from models.cohorts import Cohorts
from models.database import Database
from models.evaluations import ExternalValidations
from models.fitted_models import FittedModels
from models.group_commit import GroupCommit
from models.jobs import Jobs
from models.keys import Keys, Tokens
from models.predictions import Predictions
from models.services import Services


class Store:
    def __init__(self, url: str) -> None:
        self.database = Database(url)
        self.group_commit = GroupCommit(self.database)
        self.audit = Audit(self.database)
        self.claims = Claims(self.database)
        self.cohorts = Cohorts(self.database)
        self.jobs = Jobs(self.database)
        self.keys = Keys(self.database)
        self.models = FittedModels(self.database)
        self.predictions = Predictions(self.database)
        self.validations = ExternalValidations(self.database)
        self.services = Services(self.database)
        self.tokens = Tokens(self.database)

    def close(self) -> None:
        self.group_commit.close()
        self.database.close()
