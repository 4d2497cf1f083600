"""Making, listing and revoking keys."""

import time
from typing import Self

from pydantic import Field, model_validator

from app.service.access.admin_key import digest, new_secret
from app.service.access.audit_log import AuditLog, entry
from app.service.access.callers import Caller, Role
from app.service.ttl_cache import outlast_caches
from bedside.value import Value
from models.keys import Key
from models.pages import Page, Paging
from models.store import Store
from models.texts import Line, Name


class KeyRequest(Value):
    name: Line
    """Who or what will hold the key, for the audit trail."""
    role: Role = Role.PREDICT
    services: list[Name] | None = Field(default=None, min_length=1, max_length=1_000)
    """The only services that a `predict` key may use."""
    expires_in_days: float | None = Field(default=None, gt=0, le=36_500)

    @model_validator(mode="after")
    def _limits_can_hold(self) -> Self:
        if self.services and self.role != Role.PREDICT:
            raise ValueError("only a predict key can be limited to services; others can publish models")
        return self


class Keys:
    def __init__(self, store: Store, audit_log: AuditLog) -> None:
        self._store, self._audit_log = store, audit_log

    def create(self, request: KeyRequest, caller: Caller) -> tuple[Key, str]:
        """The secret is returned this once, and not kept."""
        caller.require(Role.ADMIN)
        secret = f"bedside_{new_secret()}"
        expires_at = request.expires_in_days and time.time() + request.expires_in_days * 86_400
        key = Key(
            name=request.name,
            role=request.role,
            services=request.services,
            digest=digest(secret),
            expires_at=expires_at,
        )
        self._store.keys.add(key, entry(caller, "key.create", key.id, role=key.role, services=key.services))
        return key, secret

    def page(self, paging: Paging, caller: Caller) -> Page[Key]:
        caller.require(Role.ADMIN)
        self._audit_log.record(caller, "key.list")
        return self._store.keys.page(paging)

    def revoke(self, key_id: str, caller: Caller) -> None:
        caller.require(Role.ADMIN)
        self._store.keys.revoke(key_id, entry(caller, "key.revoke", key_id))
        outlast_caches()
