"""Turning a key, a sign-in link or a session into a caller."""

import hmac
import time

from app.service.access.admin_key import admin_key, digest, new_secret
from app.service.access.audit_log import AuditLog
from app.service.access.callers import ADMIN, Caller, Role
from app.service.errors import Unauthenticated
from app.service.ttl_cache import TtlCache, outlast_caches
from models.keys import Key
from models.store import Store
from worker.settings import Settings

LINK_SECONDS = 30 * 60
SESSION_SECONDS = 12 * 3600

_LINK, _SESSION = "link", "session"


class Access:
    def __init__(self, settings: Settings, store: Store, audit_log: AuditLog) -> None:
        self._store, self._audit_log = store, audit_log
        self._admin_digest = digest(admin_key(settings))
        self._keys = TtlCache(self._holder)
        self._sessions = TtlCache(self._session_holder)

    async def by_key(self, key: str) -> Caller:
        key_digest = digest(key)
        return ADMIN if self._is_admin(key_digest) else await self._keys.get(key_digest)

    async def by_session(self, session: str) -> Caller:
        """A session is only as good as the key that opened it is now."""
        return await self._sessions.get(digest(session))

    def by_key_id(self, key_id: str) -> Caller:
        """For a client that proved itself another way, and that the operator has tied to a key."""
        return _caller(self._store.keys.get(key_id))

    def make_link(self, key: str) -> str:
        """A token that opens one session, once."""
        self._audit_log.record(self._holder(digest(key)), "session.link")
        return self._issue(_LINK, digest(key), LINK_SECONDS)

    def sign_in_with_key(self, key: str) -> str:
        return self._open_session(digest(key))

    def sign_in_with_link(self, token: str) -> str:
        key_digest = self._store.tokens.take(_LINK, digest(token))
        if key_digest is None:
            raise Unauthenticated("This sign-in link has been used or has expired. Sign in with a key.")
        return self._open_session(key_digest)

    def sign_out(self, session: str, caller: Caller) -> None:
        self._store.tokens.take(_SESSION, digest(session))
        self._audit_log.record(caller, "session.close")
        outlast_caches()

    def is_first_use(self, token_id: str, expires_at: float) -> bool:
        """True once for each id, across all processes, until it expires."""
        return self._store.tokens.add("nonce", digest(token_id), expires_at)

    def _open_session(self, key_digest: str) -> str:
        self._audit_log.record(self._holder(key_digest), "session.open")
        return self._issue(_SESSION, key_digest, SESSION_SECONDS)

    def _issue(self, purpose: str, key_digest: str, seconds: float) -> str:
        token = new_secret()
        self._store.tokens.add(purpose, digest(token), time.time() + seconds, key_digest)
        return token

    def _is_admin(self, key_digest: str) -> bool:
        return hmac.compare_digest(key_digest, self._admin_digest)

    def _holder(self, key_digest: str) -> Caller:
        return ADMIN if self._is_admin(key_digest) else _caller(self._store.keys.find(key_digest))

    def _session_holder(self, session_digest: str) -> Caller:
        key_digest = self._store.tokens.key_digest(_SESSION, session_digest)
        if key_digest is None:
            raise Unauthenticated("Your session has ended. Sign in again.")
        return self._holder(key_digest)


def _caller(key: Key | None) -> Caller:
    if key is None:
        raise Unauthenticated("This key is not known. Check it, or ask an admin for one.")
    if key.revoked_at:
        raise Unauthenticated("This key has been revoked. Ask an admin for a new one.")
    if key.expires_at and key.expires_at <= time.time():
        raise Unauthenticated("This key has expired. Ask an admin for a new one.")
    return Caller(key.id, key.name, Role(key.role), None if key.services is None else tuple(key.services))
