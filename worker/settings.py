"""Everything that an operator can set, each as BEDSIDE_<NAME> in the environment or in a file."""

import os
import re
from pathlib import Path
from typing import Any

import platformdirs
from pydantic import Field, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from bedside.errors import BadInput
from models.db.database import without_secrets
from worker.background import usable_cores

# Checked here because a library that misreads an address quotes part of its password as the host or port.
_HOST = r"(\[[\w:.%]+\]|[\w.-]*)(:\d{1,5})?"
_DATABASE_URL = re.compile(
    rf"postgres(ql)?(\+\w+)?://([^@/:]*(:[^@]*)?@)?{_HOST}(/[^@?]*)?(\?.*)?|sqlite:///(?!:memory:).+"
)
_BROKER_URL = re.compile(rf"rediss?://([^/?#;]*@)?{_HOST}(/\d*)?(\?[^@]*)?")
_ESCAPES = ", with any symbols in the password percent-encoded"


PREFIX = "BEDSIDE_"
FILE_SUFFIX = "_FILE"


def given_variables() -> dict[str, str]:
    """The BEDSIDE_ variables that are not empty, by upper-case name, since pydantic ignores case."""
    return {
        name.upper(): value for name, value in os.environ.items() if value and name.upper().startswith(PREFIX)
    }


def _read_setting_file(variable: str, path: str) -> str:
    """The file's text, trimmed. No error shows the path, which may be the secret itself, given by mistake."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig").strip()
    except OSError as error:
        raise BadInput(f"The file that {variable} names cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise BadInput(f"The file that {variable} names is not UTF-8 text.") from None
    if not text:
        raise BadInput(f"The file that {variable} names is empty.")
    return text


class EnvironmentSettings(BaseSettings):
    """Each field is read from BEDSIDE_<NAME>, or from the file that BEDSIDE_<NAME>_FILE names."""

    model_config = SettingsConfigDict(
        env_prefix=PREFIX,
        env_ignore_empty=True,
        frozen=True,
        hide_input_in_errors=True,
        allow_inf_nan=False,
    )

    @classmethod
    def variables(cls) -> dict[str, str]:
        """Each field's environment variable, by the field's name."""
        return {field: f"{PREFIX}{field.upper()}" for field in cls.model_fields}

    @model_validator(mode="before")
    @classmethod
    def _add_files(cls, values: dict[str, Any]) -> dict[str, Any]:
        given = given_variables()
        from_files = {}
        for field, variable in cls.variables().items():
            file_variable = variable + FILE_SUFFIX
            if file_variable not in given:
                continue
            if variable in given:
                raise BadInput(f"Both {variable} and {file_variable} are set. Remove one.")
            from_files[field] = _read_setting_file(file_variable, given[file_variable])
        return from_files | values


class Settings(EnvironmentSettings):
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

    @property
    def database_without_secrets(self) -> str:
        """The database's address as it may be logged."""
        return without_secrets(self.database)
