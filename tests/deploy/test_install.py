"""The package as users install it, away from the checkout."""

import subprocess
import sys
import venv

import pytest

from tests.support.http import example
from tests.support.programs import system_program
from tests.support.server import ROOT, Server

pytestmark = pytest.mark.install


def wheel(folder):
    """Built by way of the source distribution, so that one is checked too."""
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


def git_url(_folder):
    """This installs what is committed."""
    system_program("git")
    return f"git+{ROOT.as_uri()}"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """Those of a new environment. The tests share it, to install and compile only once."""
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, with_pip=True)
    return folder / "bin"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_installed_command_serves(source, programs, tmp_path):
    pip, pins = programs / "pip", ROOT / "requirements/runtime.txt"
    subprocess.run([pip, "uninstall", "--yes", "statepath"], check=True)
    install = [pip, "install", "--no-compile", "--constraint", pins, source(tmp_path)]
    subprocess.run(install, check=True, cwd=tmp_path)
    (tmp_path / "app.py").write_text("raise SystemExit('A stray app.py was imported.')")

    server = Server(tmp_path, cache_dir=programs.parent / "kernels")
    server.command, server.cwd = [programs / "statepath", "serve"], tmp_path
    with server:
        client, weather = server.client, example("weather")
        assert client.post("/decode", json=weather).json()["path"] == ["rainy", "sunny", "sunny"]
        assert client.put("/models/weather", json=weather["model"]).status_code == 201
        for page in "/docs", "/openapi.json":
            client.get(page).raise_for_status()

        playground = ROOT / "app/playground"
        assert client.get("/").content == (playground / "index.html").read_bytes()
        for file in playground.rglob("*.*"):
            served = client.get(f"/playground/{file.relative_to(playground)}")
            assert served.content == file.read_bytes(), file
