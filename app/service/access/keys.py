"""Keys: the admin key that the first is made with, and making, listing and revoking the others."""

import hashlib
import os
import secrets
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pydantic import Field

from app.service.access.audit_log import AuditLog, entry
from app.service.access.callers import Caller, Grant, Role
from app.service.runtime.ttl_cache import outlast_caches
from bedside.data import closest_name, quote
from models.credentials import Credential
from models.fields import Line, new_id
from models.paging import Page, Paging, every_page
from models.principals import Principal, saved
from models.store import Store
from worker.settings import Settings


def new_secret() -> str:
    return secrets.token_urlsafe(32)


def digest(secret: str) -> str:
    """A fast hash will do: a secret of ours has 256 random bits, so there is nothing to guess."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def admin_key_file(settings: Settings) -> Path:
    return settings.data_dir.expanduser().absolute() / "admin.key"


def admin_key(settings: Settings) -> str:
    """The operator's setting, or else a random key kept in the data folder."""
    if settings.admin_key:
        return settings.admin_key.get_secret_value()
    file = admin_key_file(settings)
    if not file.exists():
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Linked into place when whole, so that processes that start together agree on one key.
        with tempfile.NamedTemporaryFile("w", dir=file.parent) as draft, suppress(FileExistsError):
            print(f"bedside_{new_secret()}", file=draft, flush=True)
            os.fsync(draft.fileno())
            file.hardlink_to(draft.name)
    return file.read_text().strip()


class KeyRequest(Grant):
    name: Line
    """Who or what will hold the key, for the audit log."""
    expires_in_days: float | None = Field(default=None, gt=0, le=36_500)


class MadeKey(NamedTuple):
    key: Credential
    # Given this once, and not kept.
    secret: str
    warnings: list[str]


class Keys:
    def __init__(self, store: Store, audit_log: AuditLog) -> None:
        self._store = store
        self._audit_log = audit_log

    def create(self, request: KeyRequest, caller: Caller) -> MadeKey:
        caller.require(Role.ADMIN)
        holder = Principal(new_id(), request.name)
        secret = f"bedside_{new_secret()}"
        key = Credential(
            id=holder.id,
            kind="key",
            digest=digest(secret),
            principal=holder.id,
            name=holder.name,
            role=request.role,
            services=request.services,
            expires_at=request.expires_in_days and time.time() + request.expires_in_days * 86_400,
        )
        warnings = self._unpublished(request.services) if request.services else []
        audited = entry(caller, "key.create", key.id, role=key.role, services=key.services)
        self._store.credentials.add(key, saved(holder), audited)
        return MadeKey(key, secret, warnings)

    def page(self, paging: Paging, caller: Caller) -> Page[Credential]:
        caller.require(Role.ADMIN)
        self._audit_log.record(caller, "key.list")
        return self._store.credentials.keys(paging)

    def revoke(self, key_id: str, caller: Caller) -> None:
        caller.require(Role.ADMIN)
        self._store.credentials.revoke_key(key_id, entry(caller, "key.revoke", key_id))
        outlast_caches()

    def _unpublished(self, names: list[str]) -> list[str]:
        """Warnings about services that are not published. A key may be made ahead of its service."""
        published = {
            service.name
            for page in every_page(partial(self._store.services.page, names=None))
            for service in page
        }
        warnings = []
        for name in (name for name in names if name not in published):
            meant = closest_name(name, published)
            hint = f" Did you mean {quote(meant)}?" if meant else ""
            warnings.append(f"No service is published as {quote(name)}, so the key cannot use it yet.{hint}")
        return warnings
