"""The key that makes the other keys."""

import hashlib
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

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
