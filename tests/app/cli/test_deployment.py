"""A fault in the set-up is one line that names the setting and shows no password."""

import pytest

from app.cli.deployment import migrated_store, read_settings
from bedside.errors import BadInput
from tests.deployment import Deployment
from tests.programs import free_port
from worker.settings import Settings


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("LEASE_SECONDS", "soon"),
        ("LEASE_SECONDS", "inf"),
        ("PROCESSES", "0"),
        ("DATABASE_URL", "mysql://bedside:hunter2@localhost/bedside"),
        ("DATABASE_URL", "postgresql://bedside:a@hunter2@localhost/bedside"),
        ("DATABASE_URL", "postgresql://bedside:hunter2/bedside"),
        ("DATABASE_URL", "sqlite:///:memory:"),
        ("BROKER_URL", "amqp://guest:hunter2@localhost"),
        ("BROKER_URL", "redis://:hunter2/a@localhost:6379/0"),
    ],
)
def test_a_bad_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(f"BEDSIDE_{name}", value)
    with pytest.raises(BadInput, match=f"BEDSIDE_{name}") as refusal:
        read_settings(Settings)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "url"),
    [
        ("database_url", "postgres://bedside:p%40ss@db.example.org:5432/bedside?sslmode=verify-full"),
        ("database_url", "postgresql+psycopg2://bedside@[::1]/bedside"),
        ("database_url", "postgresql://bedside@/bedside?host=/run/postgresql"),
        ("database_url", "sqlite:////var/lib/bedside/bedside.db"),
        ("broker_url", "redis://localhost"),
        ("broker_url", "rediss://bedside:p%2Fss@cache_1:6380/2?ssl_ca_certs=/etc/ca.pem"),
    ],
)
def test_addresses_are_taken_as_people_write_them(name, url):
    assert getattr(Settings(**{name: url}), name).get_secret_value() == url


@pytest.mark.parametrize(
    ("spoilt", "cause"), [("data", "File exists"), ("data/bedside.db", "not a database")]
)
def test_a_data_folder_that_cannot_be_used_is_named(tmp_path, spoilt, cause):
    (tmp_path / spoilt).parent.mkdir(exist_ok=True)
    (tmp_path / spoilt).write_text("Something else altogether." * 100)
    with (
        pytest.raises(BadInput, match=cause) as refusal,
        migrated_store(Settings(data_dir=tmp_path / "data")),
    ):
        pass
    assert str(tmp_path) in str(refusal.value)


@pytest.mark.parametrize(
    ("command", "settings", "cause"),
    [
        ("serve", {}, "Connection refused"),
        ("serve", {"cors_origins": "*"}, "BEDSIDE_CORS_ORIGINS"),
        ("worker", {}, "BEDSIDE_BROKER_URL"),
    ],
)
def test_a_command_that_cannot_start_exits_with_one_line(tmp_path, command, settings, cause):
    nobody_home = f"postgresql://bedside:hunter2@127.0.0.1:{free_port()}/bedside"
    with Deployment(tmp_path, database_url=nobody_home, **settings) as deployment:
        done = deployment.run(command)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, cause in line, "hunter2" in line) == (2, True, False)
