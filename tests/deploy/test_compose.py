import os
import shutil
import subprocess

import pytest
import yaml

from app.server.process import SHUTDOWN_SECONDS
from app.server.runtime.settings import Settings
from tests.support.programs import system_program
from tests.support.server import ROOT

SECRETS = {"POSTGRES_PASSWORD": "p@ss/word", "STATEPATH_API_KEYS": "a-key-for-clients"}


def compose_config(file, **variables):
    plugin = ["docker", "compose"]
    found = shutil.which("docker") and not subprocess.run([*plugin, "version"]).returncode
    command = [*(plugin if found else [system_program("docker-compose")]), "--file", file, "config"]
    environment = {"PATH": os.environ["PATH"], "HOME": os.environ["HOME"], **variables}
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("file", "variables", "services"),
    [
        ("docker-compose.yml", {}, {"statepath"}),
        ("docker-compose.cluster.yml", SECRETS, {"nginx", "statepath", "postgres"}),
    ],
)
def test_compose_accepts_the_set_up(file, variables, services):
    run = compose_config(file, **variables)
    assert run.returncode == 0, run.stderr
    found = yaml.safe_load(run.stdout)["services"]
    assert found.keys() == services
    (published,) = (port for service in found.values() for port in service.get("ports", []))
    assert "127.0.0.1" in str(published)
    grace = yaml.safe_load((ROOT / file).read_text())["services"]["statepath"]["stop_grace_period"]
    assert int(grace.removesuffix("s")) > SHUTDOWN_SECONDS
    settings = {f"STATEPATH_{name.upper()}" for name in Settings.model_fields}
    assert found["statepath"]["environment"].keys() <= settings | {"PGPASSWORD"}


def test_the_cluster_has_no_default_password():
    run = compose_config("docker-compose.cluster.yml", STATEPATH_API_KEYS="a-key-for-clients")
    assert run.returncode != 0
    assert "choose a password" in run.stderr
