"""The Dockerfile, built and run by buildah, which needs no engine and no image registry."""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.app.test_cases import test_case  # noqa: F401 - it runs here too, on this `client`
from tests.support.http import example
from tests.support.programs import system_program
from tests.support.server import ROOT, Server, free_port

pytestmark = pytest.mark.image

CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"


class Container:
    """All of buildah's state is kept in `folder`."""

    def __init__(self, folder):
        self.folder = folder
        self.buildah = ["env", "BUILDAH_ISOLATION=chroot", f"TMPDIR={folder}"]
        self.buildah += [system_program("buildah"), "--storage-driver=vfs"]
        self.buildah += [f"--root={folder / 'storage'}", f"--runroot={folder / 'state'}"]
        base = f"BASE_IMAGE={self.make_base()}"
        self.call("build", "--format=docker", "--build-arg", base, "--tag=statepath", ROOT)
        self.name = self.call("from", "localhost/statepath")
        self.config = json.loads(self.call("inspect", self.name))["Docker"]["config"]

    def call(self, *arguments):
        output = subprocess.check_output([*self.buildah, *arguments], text=True)
        return output.strip()

    def make_base(self):
        """Debian with Python, which trusts the certificates that this machine does."""
        tree = self.folder / "debian"
        options = ["--variant=minbase", "--include=python3,python3-venv,ca-certificates"]
        subprocess.run([system_program("debootstrap"), *options, "bookworm", tree], check=True)
        shutil.copy(CERTIFICATES, f"{tree}{CERTIFICATES}")
        scratch = self.call("from", "scratch")
        self.call("add", scratch, tree, "/")
        self.call("config", "--env=PATH=/usr/sbin:/usr/bin", scratch)
        self.call("config", f"--env=PIP_CERT={CERTIFICATES}", scratch)
        return self.call("commit", "--rm", scratch)

    def command(self, *arguments, **settings):
        options = [f"--env=STATEPATH_{name.upper()}={value}" for name, value in settings.items()]
        return [*self.buildah, "run", *options, self.name, "--", *arguments]

    def on_read_only_root(self):
        """A prefix for `command`: buildah has no such option, so a mount namespace stands in."""
        root = Path(self.call("mount", self.name))
        (root / "etc/hosts").touch()  # buildah mounts over this, and over a file in /run.
        script = """
            mount --bind -o ro "$0" "$0"
            mount -t tmpfs -o mode=755 run "$0/run"
            mount -t tmpfs tmp "$0/tmp"
            exec "$@"
        """
        return [system_program("unshare"), "--mount", "sh", "-ec", script, root]

    def start_command(self):
        return [*self.config["Entrypoint"], *self.config["Cmd"]]

    def is_healthy(self, port):
        _form, *check = self.config["Healthcheck"]["Test"]
        return subprocess.run(self.command(*check, port=port)).returncode == 0


class ContainedServer(Server):
    def __init__(self, folder, container):
        super().__init__(folder)
        report = 'echo "process $$, user $(id -u)"; touch /var/tmp/probe; exec "$@"'
        arguments = ["sh", "-c", report, "sh", *container.start_command()]
        command = container.command(*arguments, host="127.0.0.1", port=self.port, workers=2)
        self.command = [*container.on_read_only_root(), *command]

    def stop(self):
        """Signal the container's first process, as an engine does. buildah would kill it."""
        if self.process.poll() is None:
            os.kill(int(re.findall(r"process (\d+), user", self.logs())[-1]), signal.SIGTERM)
            self.process.wait(60)
        super().stop()


@pytest.fixture(scope="module")
def container():
    if os.geteuid() != 0:
        pytest.skip("debootstrap needs root")
    with tempfile.TemporaryDirectory() as folder:  # Gigabytes, which pytest's folders would keep.
        yield Container(Path(folder))


@pytest.fixture(scope="module")
def service(container, tmp_path_factory):
    with ContainedServer(tmp_path_factory.mktemp("image"), container) as server:
        yield server


@pytest.fixture
def client(service):
    return service.client


def test_it_runs_unprivileged_on_a_read_only_root(service):
    assert "user 10001" in service.logs()
    assert "'/var/tmp/probe': Read-only file system" in service.logs()


def test_the_health_check_tells_whether_the_service_answers(container, service):
    assert container.is_healthy(service.port)
    assert not container.is_healthy(free_port())


def test_models_and_kernels_stay_on_the_volume(container, service):
    service.client.put("/models/weather", json=example("weather")["model"]).raise_for_status()
    service.stop()
    assert service.process.returncode == 0
    reply = service.start().client.post("/decode", json={"model_id": "weather", "observations": []})
    assert reply.status_code == 200
    assert list(container.config["Volumes"]) == ["/data"]
    assert subprocess.check_output(container.command("find", "/data/cache", "-type", "f"))


def test_it_does_not_listen_to_the_world_without_a_key(container):
    command = container.command(*container.start_command(), port=free_port())
    run = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert run.returncode != 0
    assert "STATEPATH_API_KEYS" in run.stderr
