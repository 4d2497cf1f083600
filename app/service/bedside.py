"""The use cases, put together for one server process."""

import gc
import logging
import threading
from collections.abc import Callable

from app.service.access import Access
from app.service.batches import Batches
from app.service.cohorts import Cohorts
from app.service.directory import Directory
from app.service.evaluations import Evaluations
from app.service.facts import FactSheets
from app.service.intake import Intake
from app.service.jobs import Jobs
from app.service.keys import Keys
from app.service.models import Models
from app.service.predictions import Predictions
from app.service.rates import Rates
from app.service.services import Services
from app.service.trail import Trail
from app.service.waiters import Waiters
from models.warmup import warm_up
from store.migrate import migrate
from store.store import Store
from worker.executors.embedded import EmbeddedExecutor
from worker.executors.executor import Executor
from worker.library import Library
from worker.settings import Settings
from worker.sweeper import Sweeper

log = logging.getLogger("bedside.server")


class Bedside:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store = store = Store(settings.database)
        migrate(store.database)
        library = Library(store, settings.cache_megabytes)
        self._executor = _executor(settings, store, library)
        self._waiters = Waiters()

        self.trail = trail = Trail(store)
        self.access = Access(settings, store, trail)
        self.rates = Rates(settings)
        self.keys = Keys(store, trail)
        self.directory = directory = Directory(store)
        self.jobs = jobs = Jobs(settings, store, library, trail, self._waiters)
        intake = Intake(settings, store, self._executor, trail)
        self.cohorts = Cohorts(store, library, intake, trail)
        self.models = Models(store, library, directory, intake, trail)
        self.predictions = Predictions(store, library, directory, intake, jobs, trail)
        self.batches = Batches(store, directory, intake, jobs, trail)
        self.evaluations = Evaluations(store, library, directory, intake, jobs, trail)
        self.services = Services(store, jobs, self.models, self.evaluations, trail)
        self.facts = FactSheets(settings, store)

        self._sweeper = Sweeper(settings, store, self._executor)
        self._forgetting = library.keep_forgetting()
        self._lifecycle = threading.Lock()
        self._closed = False
        self.compiled = threading.Event()
        # Work is accepted meanwhile; it waits in the database.
        threading.Thread(target=self._start, name="warm-up", daemon=True).start()

    def readiness(self) -> dict[str, bool]:
        checks = {"kernels": self.compiled.is_set(), "database": _works(self.store.database.ping)}
        if self.settings.broker_url:
            checks["broker"] = _works(lambda: self._executor.count_messages("quick"))
        return checks

    def close(self) -> None:
        with self._lifecycle:
            self._closed = True
        self._sweeper.stop()
        self._forgetting.stop()
        self._executor.close()
        self.store.close()

    def _start(self) -> None:
        warm_up()
        # All that has been loaded stays, so later collections need not walk it.
        gc.freeze()
        with self._lifecycle:
            if not self._closed:
                self._executor.start(self._waiters.wake)
                self.compiled.set()
                log.info("ready")


def _executor(settings: Settings, store: Store, library: Library) -> Executor:
    if settings.broker_url is None:
        return EmbeddedExecutor(settings, store, library)
    # Celery takes a while to import, and most first runs have no use for it.
    from worker.executors.broker import CeleryExecutor

    return CeleryExecutor(settings.broker_url.get_secret_value())


def _works(probe: Callable[[], object]) -> bool:
    try:
        probe()
    except Exception:
        return False
    return True
