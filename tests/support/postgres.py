"""A real PostgreSQL server on loopback."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import psycopg

from tests.support.http import wait_until
from tests.support.programs import system_program
from tests.support.server import free_port

PASSWORD = "correct-horse-battery"
NOBODY = 65534


class Postgres:
    def __init__(self, folder):
        self.data = folder / "data"
        self.port = free_port()
        self.names = (f"test_{number}" for number in count())
        # PostgreSQL refuses to run as root.
        self.account = {"cwd": folder}
        if os.geteuid() == 0:
            shutil.chown(folder, NOBODY)
            self.account |= {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        secret = folder / "password"
        secret.write_text(PASSWORD)
        secret.chmod(0o644)
        options = ["--username=statepath", "--auth=scram-sha-256", f"--pwfile={secret}"]
        options += ["--no-sync", "--no-locale", "--encoding=UTF8"]
        initdb = [system_program("initdb"), *options, self.data]
        subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL, **self.account)

    def url(self):
        return f"postgresql://statepath:{PASSWORD}@127.0.0.1:{self.port}/postgres"

    def connect(self):
        return psycopg.connect(self.url(), autocommit=True)

    def new_database(self):
        """The URL of an empty schema, which is far cheaper to make than a whole database."""
        name = next(self.names)
        with self.connect() as connection:
            connection.execute(f"CREATE SCHEMA {name}")
        return f"{self.url()}?options=-csearch_path%3D{name}"

    def start(self):
        options = ["-D", self.data, "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        options += ["-c", "fsync=off"]  # Only processes crash here, never the machine.
        self.process = subprocess.Popen([system_program("postgres"), *options], **self.account)
        ready = [system_program("pg_isready"), "--quiet", "-h", "127.0.0.1", "-p", str(self.port)]
        wait_until(lambda: subprocess.run(ready).returncode == 0)

    def stop(self):
        """As in a crash: no checkpoint is written, so the next start replays the log."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def frozen(self):
        """Connections stay open and nothing answers, as when a host hangs."""
        with self.connect() as connection:
            others = "SELECT pid FROM pg_stat_activity WHERE application_name = 'statepath'"
            pids = [self.process.pid, *(pid for (pid,) in connection.execute(others))]
        try:
            for pid in pids:
                os.kill(pid, signal.SIGSTOP)
            yield
        finally:
            for pid in reversed(pids):
                os.kill(pid, signal.SIGCONT)


@contextmanager
def running_postgres():
    # Not under pytest's own folder, which no other user may enter.
    with tempfile.TemporaryDirectory() as folder:
        postgres = Postgres(Path(folder))
        postgres.start()
        try:
            yield postgres
        finally:
            postgres.stop()
