"""A real nginx on loopback, with the configuration that the cluster uses."""

import socket
import subprocess
from contextlib import contextmanager

import httpx

from tests.support.http import wait_until
from tests.support.programs import system_program
from tests.support.server import ROOT, free_port


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def balancing(folder, ports):
    """A client of nginx, in front of the replicas on these ports."""
    port = free_port()
    deployed = (ROOT / "deploy/nginx/nginx.conf").read_text()
    assert "listen 8000;" in deployed
    (folder / "nginx.conf").write_text(deployed.replace("listen 8000", f"listen 127.0.0.1:{port}"))
    (folder / "replicas.conf").write_text("".join(f"server 127.0.0.1:{p};\n" for p in ports))
    command = [system_program("nginx"), "-p", folder, "-e", "stderr", "-c", folder / "nginx.conf"]
    with subprocess.Popen(command) as nginx:
        try:
            wait_until(lambda: is_listening(port))
            url = f"http://127.0.0.1:{port}"
            with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
                yield client
        finally:
            nginx.terminate()
