"""The use cases, put together for one server process."""

import gc
import logging
import threading
from collections.abc import Callable

from app.service.access.audit_log import AuditLog
from app.service.access.authentication import Access
from app.service.access.keys import Keys
from app.service.access.rates import Rates
from app.service.admission import Admission
from app.service.batches import Batches
from app.service.cohorts import Cohorts
from app.service.evaluations import Evaluations
from app.service.fact_sheets import FactSheets
from app.service.jobs import Jobs
from app.service.models import Models
from app.service.predictions import Predictions
from app.service.publishing.services import Services
from app.service.resolver import ModelResolver
from app.service.waiters import Waiters
from bedside.methods.warmup import warm_up
from models.migrate import migrate
from models.store import Store
from worker.executors.embedded import EmbeddedExecutor
from worker.executors.executor import Executor
from worker.model_cache import ModelCache
from worker.settings import Settings
from worker.sweeper import Sweeper

log = logging.getLogger("bedside.server")


class Bedside:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store = store = Store(settings.database)
        migrate(store.database)
        model_cache = ModelCache(store, settings.cache_megabytes)
        self._executor = _executor(settings, store, model_cache)
        self._waiters = Waiters()

        self.audit_log = audit_log = AuditLog(store)
        self.access = Access(settings, store, audit_log)
        self.rates = Rates(settings)
        self.keys = Keys(store, audit_log)
        self.resolver = resolver = ModelResolver(store)
        self.jobs = jobs = Jobs(settings, store, model_cache, audit_log, self._waiters)
        admission = Admission(settings, store, self._executor, audit_log)
        self.cohorts = Cohorts(store, model_cache, admission, audit_log)
        self.models = Models(store, model_cache, resolver, admission, audit_log)
        self.predictions = Predictions(store, model_cache, resolver, admission, jobs, audit_log)
        self.batches = Batches(store, resolver, admission, jobs, audit_log)
        self.evaluations = Evaluations(store, model_cache, resolver, admission, jobs, audit_log)
        self.services = Services(store, jobs, self.models, self.evaluations, audit_log)
        self.facts = FactSheets(settings, store)

        self._sweeper = Sweeper(settings, store, self._executor)
        self._forgetting = model_cache.keep_forgetting()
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


def _executor(settings: Settings, store: Store, model_cache: ModelCache) -> Executor:
    if settings.broker_url is None:
        return EmbeddedExecutor(settings, store, model_cache)
    # Celery takes a while to import, and most first runs have no use for it.
    from worker.executors.broker import CeleryExecutor

    return CeleryExecutor(settings.broker_url.get_secret_value())


def _works(probe: Callable[[], object]) -> bool:
    try:
        probe()
    except Exception:
        return False
    return True
