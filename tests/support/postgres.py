"""A PostgreSQL server of our own, in a temporary folder and on a free loopback port."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg

PASSWORD = "hunter-2-secret"
# Debian keeps the server's programs off the PATH.
_PLACES = [*map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"))), os.environ["PATH"]]
INITDB = shutil.which("initdb", path=os.pathsep.join(_PLACES))


@dataclass(frozen=True)
class Postgres:
    port: int
    folder: Path

    def url(self, database="postgres", user="boss", password=PASSWORD):
        login = user if password is None else f"{user}:{password}"
        return f"postgresql://{login}@127.0.0.1:{self.port}/{database}"

    def execute(self, sql, database="postgres"):
        """As the superuser. The rows of the first statement, if it gives any."""
        with psycopg.connect(self.url(database), autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None

    def create(self, database, sql):
        self.execute(f"CREATE DATABASE {database}")
        self.execute(sql, database)
        return self.url(database)


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@contextmanager
def running_postgres():
    with tempfile.TemporaryDirectory() as temporary:
        folder, data = Path(temporary), Path(temporary, "data")
        (folder / "password").write_text(PASSWORD)
        options = {"cwd": folder, "env": {}, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            options |= {"user": "nobody", "extra_groups": []}
            for path in (folder, folder / "password"):
                shutil.chown(path, "nobody")
        login = ["-U", "boss", "-A", "scram-sha-256", "--pwfile", folder / "password"]
        subprocess.run([INITDB, data, *login, "-N", "-E", "UTF8"], check=True, **options)
        server = Postgres(free_port(), folder)
        place = ["-D", data, "-h", "127.0.0.1", "-p", str(server.port), "-k", "", "-F"]
        command = [Path(INITDB).resolve().with_name("postgres"), *place, "-c", "TimeZone=UTC"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, **options) as process:
            try:
                _wait_for(process, data / "postmaster.pid")
                yield server
            finally:
                process.send_signal(signal.SIGQUIT)


def _wait_for(process, status):
    """By its own file, so that nothing connects to a port that another program took first."""
    deadline = time.monotonic() + 60
    while not (status.exists() and "ready" in status.read_text()):
        if process.poll() is not None or time.monotonic() > deadline:
            raise RuntimeError("PostgreSQL did not start.")
        time.sleep(0.02)
