"""Everything that an operator can set, each as BEDSIDE_<NAME> in the environment."""

import re
from pathlib import Path

import platformdirs
from pydantic import Field, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from worker.children import usable_cores

# Checked here because a library that misreads an address quotes part of its password as the host or port.
_HOST = r"(\[[\w:.%]+\]|[\w.-]*)(:\d{1,5})?"
_DATABASE_URL = re.compile(
    rf"postgres(ql)?(\+\w+)?://([^@/:]*(:[^@]*)?@)?{_HOST}(/[^@?]*)?(\?.*)?|sqlite:///(?!:memory:).+"
)
_BROKER_URL = re.compile(rf"rediss?://([^/?#;]*@)?{_HOST}(/\d*)?(\?[^@]*)?")
_ESCAPES = ", with any symbols in the password percent-encoded"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="BEDSIDE_",
        env_ignore_empty=True,
        frozen=True,
        hide_input_in_errors=True,
        allow_inf_nan=False,
    )

    data_dir: Path = Field(default_factory=lambda: platformdirs.user_data_path("bedside"))
    database_url: SecretStr | None = None
    broker_url: SecretStr | None = None
    admin_key: SecretStr | None = None
    public_url: str | None = Field(default=None, pattern=r"^https?://[^\s?#]+$")

    processes: int = Field(default_factory=usable_cores, ge=1)
    cache_megabytes: int = Field(default=2048, ge=1)
    lease_seconds: float = Field(default=30, gt=0)
    max_attempts: int = Field(default=3, ge=1)
    job_seconds: float = Field(default=3600, gt=0)

    max_queued: int = Field(default=10_000, ge=1)
    max_long_jobs: int = Field(default=100, ge=1)
    rate_limit: float = Field(default=200, gt=0)
    admin_rate_limit: float | None = Field(default=None, gt=0)

    smallest_group: int = Field(default=5, ge=0)
    retention_days: float | None = Field(default=None, gt=0, le=10_000)

    @field_validator("database_url")
    @classmethod
    def _is_a_known_database(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not _DATABASE_URL.fullmatch(url.get_secret_value()):
            raise ValueError(f"should read postgresql://USER:PASSWORD@HOST:PORT/NAME{_ESCAPES}")
        return url

    @field_validator("broker_url")
    @classmethod
    def _is_redis(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not _BROKER_URL.fullmatch(url.get_secret_value()):
            raise ValueError(f"should read redis://:PASSWORD@HOST:PORT/0{_ESCAPES}")
        return url

    @property
    def database(self) -> str:
        if self.database_url:
            return self.database_url.get_secret_value()
        return f"sqlite:///{self.data_dir.expanduser().absolute() / 'bedside.db'}"
