"""A real `statepath serve` process on loopback."""

import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx

ROOT = Path(__file__).parents[2]
START_SECONDS = 300  # Enough to compile every kernel on a busy machine.


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Server:
    """Keeps its database and log in `folder`. Each keyword is a setting, such as `workers=2`."""

    command = (sys.executable, "-m", "app", "serve")
    cwd = ROOT

    def __init__(self, folder, **settings):
        folder.mkdir(parents=True, exist_ok=True)
        defaults = {"port": free_port(), "database_url": f"sqlite:///{folder / 'models.db'}"}
        self.settings = defaults | settings
        self.port = self.settings["port"]
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = folder / f"server-{self.port}.log"

    def environment(self):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("STATEPATH_")}
        return inherited | {f"STATEPATH_{k.upper()}": str(v) for k, v in self.settings.items()}

    def start(self):
        """Return once the service answers. A stopped server starts again on the same port."""
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                cwd=self.cwd,
                env=self.environment(),
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.client = httpx.Client(base_url=self.url, timeout=60, trust_env=False)
        deadline = time.monotonic() + START_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                self.client.get("/health/live").raise_for_status()
                return self
            time.sleep(0.05)
        self.kill()
        raise RuntimeError(f"The service did not start:\n{self.logs()}")

    def stop(self):
        """SIGTERM, and wait for the service to end."""
        self.client.close()
        self.process.terminate()
        try:
            self.process.wait(60)
        finally:
            self.kill()

    def kill(self):
        """`kill -9`, of the workers too."""
        self.client.close()
        if self.process.poll() is None:
            os.killpg(self.process.pid, 9)
            self.process.wait()

    def logs(self):
        return self.log.read_text()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()


serving = Server  # Reads better in `with serving(folder) as server:`.
