"""Real Postgres, PgBouncer and Redis servers, on loopback, for as long as a test needs them."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from itertools import count
from pathlib import Path

import psycopg
import pytest
import redis


def require(program, *folders):
    """A program's path. Without it the test is skipped, except in CI, where it fails."""
    if path := shutil.which(program, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]])):
        return path
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(condition, seconds=60, ignoring=()):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if value := condition():
                return value
        except ignoring:
            pass
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.05)


class Postgres:
    def __init__(self):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        self.programs = Path(require("initdb", *debian)).resolve().parent
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="bedside-postgres-"))
        # Postgres refuses to run as root.
        self.run_as = {"cwd": self.folder} | ({"user": "nobody"} if os.geteuid() == 0 else {})
        if "user" in self.run_as:
            shutil.chown(self.folder, "nobody")
        create = [self.programs / "initdb", "-D", "data", "-U", "bedside", "-A", "trust", "-E", "UTF8", "-N"]
        subprocess.run(create, check=True, capture_output=True, **self.run_as)
        self._databases = count()
        self.start()

    def start(self):
        command = [
            self.programs / "postgres",
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            "-p",
            str(self.port),
            "-k",
            "",
        ]
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL, **self.run_as)
        eventually(lambda: psycopg.connect(self._url("postgres")), ignoring=psycopg.OperationalError).close()

    def crash(self):
        """Stop with no checkpoint, as a power cut would."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def new_database(self):
        name = f"bedside_{next(self._databases)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def close(self):
        self.crash()
        shutil.rmtree(self.folder)

    def _url(self, database):
        return f"postgresql://bedside@127.0.0.1:{self.port}/{database}"


class PgBouncer:
    """In transaction mode, with so few connections that clients are sure to swap them."""

    def __init__(self, postgres):
        program, self.port = require("pgbouncer", "/usr/sbin"), free_port()
        folder = postgres.folder / f"pgbouncer-{self.port}"
        folder.mkdir()
        (folder / "users").write_text('"bedside" ""\n')
        (folder / "settings").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            f"auth_type = trust\nauth_file = {folder / 'users'}\n"
            "pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
        )
        self.process = subprocess.Popen(
            [program, folder / "settings"], stderr=subprocess.DEVNULL, **postgres.run_as
        )
        eventually(lambda: socket.create_connection(("127.0.0.1", self.port)), ignoring=OSError).close()

    def close(self):
        self.process.kill()
        self.process.wait()


class Redis:
    def __init__(self, password=""):
        self._program, self._password = require("redis-server"), password
        self.port = free_port()
        self.url = f"redis://{password and f':{password}@'}127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url)
        self.start()

    def start(self):
        command = [self._program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        command += ["--requirepass", self._password]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=tempfile.gettempdir())
        eventually(self.client.ping, ignoring=redis.ConnectionError)

    def close(self):
        self.process.kill()
        self.process.wait()
