"""What the use cases of one server process share."""

from dataclasses import dataclass

from app.service.access.audit_log import AuditLog
from app.service.runtime.admission import Admission
from app.service.runtime.resolver import ModelResolver
from app.service.runtime.ttl_cache import outlast_caches
from app.service.runtime.waiters import Waiters
from models.store import Store
from worker.model_cache import ModelCache
from worker.settings import Settings


@dataclass(frozen=True)
class Context:
    settings: Settings
    store: Store
    model_cache: ModelCache
    resolver: ModelResolver
    admission: Admission
    audit_log: AuditLog
    waiters: Waiters


class UseCases:
    """The base of each subject's use cases."""

    def __init__(self, context: Context) -> None:
        self._settings = context.settings
        self._store = context.store
        self._model_cache = context.model_cache
        self._resolver = context.resolver
        self._admission = context.admission
        self._audit_log = context.audit_log
        self._waiters = context.waiters

    def _forget_deleted_models(self) -> None:
        """Drop deleted models from the caches. When this returns, no process answers from one."""
        self._store.deletions.unused_schemas()
        self._model_cache.forget_deleted()
        outlast_caches()
