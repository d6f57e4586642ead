"""The README and the manual do what they show.

A page's `console` and `pycon` blocks run in order, in a folder that holds a copy of `examples/`.
In expected output, `...` matches anything and all white space is alike. A command that shows no
output need only succeed; one that must fail shows its `error:`. Other blocks are not run.
A page that imports `transformers` is `pretrained` from that block on; the blocks before always run.
"""

import doctest
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import command
from tests.support.server import ROOT, serving

BLOCK = re.compile(r"^```(console|pycon)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# A command runs on past a backslash, inside quotes and through a here-document.
COMMAND = re.compile(
    r"""^\$ ((?:<<\ ?'?(\w+)'?.*?\n\2$|\\\n|\\.|'[^']*'|"[^"]*"|[^\n])*)\n(.*?)(?=^\$ |\Z)""",
    re.MULTILINE | re.DOTALL,
)
ADDRESS = re.compile(r"(http://)?(127\.0\.0\.1|localhost):8000")
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE

PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))
    if BLOCK.search(page.read_text("utf-8"))
]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("docs")) as running:
        yield running


def runs():
    for page in PAGES:
        name, text = page.relative_to(ROOT).as_posix(), page.read_text("utf-8")
        loading = [block.start() for block in BLOCK.finditer(text) if "transformers" in block[2]]
        yield pytest.param(text[: min(loading, default=None)], id=name)
        if loading:
            yield pytest.param(text, id=f"{name}, whole", marks=pytest.mark.pretrained)


@pytest.mark.parametrize("text", list(runs()))
def test_a_page_prints_what_it_shows(text, service, tmp_path, monkeypatch):
    for model in service.client.get("/models").json()["models"]:
        service.client.delete(f"/models/{model['id']}")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("app.cli.remote.LOCAL", service.url)
    names = {}
    for language, block in BLOCK.findall(ADDRESS.sub(service.url, text)):
        if language == "console":
            run_console(block)
        else:
            run_python(block, names)


def run_console(block):
    commands = COMMAND.findall(block)
    assert commands, f"no `$ ` command in\n{block}"
    for line, _, shown in commands:
        status, printed = run_command(line)
        assert bool(status) == shown.startswith("error:"), f"$ {line}\n{printed}"
        alike = doctest.OutputChecker().check_output(shown, printed, FLAGS)
        assert alike or not shown.strip(), f"$ {line}\nshows\n{shown}but prints\n{printed}"


def run_command(line):
    """In a shell; but a `statepath` command that needs none runs here, which is far quicker."""
    if line.startswith("statepath ") and not re.search(r"[|<>&;$*]", re.sub("'.*?'", "", line)):
        status, out, err = command.run(*shlex.split(line.replace("\\\n", ""), comments=True)[1:])
        return status, out + err
    done = subprocess.run(
        ["bash", "-c", f'statepath() {{ python -m app "$@"; }}\n{line}'],
        env=os.environ
        | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": str(ROOT),
            "no_proxy": "127.0.0.1",
        },
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
    )
    # Without a terminal, curl draws its progress on standard error.
    return done.returncode, done.stdout + (
        "" if "curl" in line and not done.returncode else done.stderr
    )


def run_python(block, names):
    test = doctest.DocTestParser().get_doctest(block, names, "block", None, 0)
    report = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=FLAGS)
    failed, attempted = runner.run(test, out=report.append, clear_globs=False)
    names |= test.globs
    assert attempted, f"no `>>> ` example in\n{block}"
    assert not failed, "".join(report)


@pytest.mark.parametrize("block", ["$ echo a\nb\n", "$ false\n", "$ statepath decode no.json -\n"])
def test_the_runner_notices_a_wrong_command(block):
    with pytest.raises(AssertionError):
        run_console(block)


def test_the_runner_notices_wrong_python():
    with pytest.raises(AssertionError):
        run_python(">>> 1 + 1\n3\n", {})
