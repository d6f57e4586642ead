"""`statepath decode --output-dir`, here and on a real Dask cluster on loopback."""

import gzip
import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from typer.testing import CliRunner

from app.cli import cli, folders
from decoders import InvalidRequest
from tests.support.http import wait_until
from tests.support.server import ROOT, free_port

# The best state at each step is the one with the larger score.
MODEL = {"kind": "crf", "states": ["a", "b"], "emission": {"type": "log_scores"}}


def write(path, text):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(text)
    return path


def sequence(states):
    return json.dumps([[1, 0] if state == "a" else [0, 1] for state in states])


def outputs():
    """The decoded states in each file that a user would find."""
    files = (file for file in Path("out").rglob("*.json") if file.parent.name != ".statepath")
    return {str(file): "".join(json.loads(file.read_text())["path"]) for file in files}


def decode(*arguments):
    return CliRunner().invoke(cli, ["decode", "model.json", *arguments], catch_exceptions=False)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("model.json", json.dumps(MODEL))


def test_outputs_mirror_the_inputs():
    write("may/1.json", sequence("ab"))
    write("june/1.json", sequence("bba"))
    Path("june/2.json.gz").write_bytes(gzip.compress(sequence("a").encode()))
    decode("may/1.json", "june/1.json", "june/2.json.gz", "may/../may/1.json", "--output-dir=out")
    assert outputs() == {"out/may/1.json": "ab", "out/june/1.json": "bba", "out/june/2.json": "a"}


def test_a_rerun_skips_only_what_would_come_out_the_same():
    files = [write(f"{name}.json", sequence(name)) for name in ("aa", "ab", "bb")]

    def rerun(*options):
        return decode(*files, "--output-dir=out", *options).stderr.removesuffix(", 0 failed\n")

    assert rerun() == "3 decoded, 0 skipped"
    assert rerun() == "0 decoded, 3 skipped"
    write("aa.json", sequence("ba"))
    write("out/ab.json", "{")
    assert rerun() == "2 decoded, 1 skipped"
    Path("out/bb.json").unlink()
    assert rerun() == "1 decoded, 2 skipped"
    assert rerun("--include=segments") == "3 decoded, 0 skipped"
    assert rerun() == "3 decoded, 0 skipped"
    assert outputs() == {"out/aa.json": "ba", "out/ab.json": "ab", "out/bb.json": "bb"}

    write("model.json", json.dumps(MODEL | {"initial": {"a": 0}}))
    assert rerun() == "3 decoded, 0 skipped"
    assert outputs() == {"out/aa.json": "aa", "out/ab.json": "ab", "out/bb.json": "ab"}


def test_a_bad_file_fails_alone():
    files = write("bad.json", "[[1]]"), "absent.json", write("good.json", sequence("b"))
    run = decode(*files, "--output-dir=out")
    bad, absent, summary = run.stderr.splitlines()
    assert "bad.json" in bad
    assert "absent.json: No such file" in absent
    assert (run.exit_code, summary) == (1, "1 decoded, 0 skipped, 2 failed")
    assert outputs() == {"out/good.json": "b"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.json b.json", "need --output-dir"),
        ("a.json --scheduler=127.0.0.1:1", "need --output-dir"),
        ("a.json --output-dir=out --output=b.json", "for one input"),
        ("- --output-dir=out", "not standard input"),
        (". --output-dir=out", "is a folder"),
        ("a.json --output-dir=.", "a.json is an input"),
        ("a.fa a.fasta --output-dir=out", "would both be written to .*a.bed"),
    ],
)
def test_what_would_lose_data_is_refused_before_any_work(arguments, message):
    with pytest.raises(InvalidRequest, match=message):
        decode(*arguments.split())
    assert not Path("out").exists()


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    monkeypatch.setattr(folders, "CONNECT_SECONDS", 0.1)
    address = f"127.0.0.1:{free_port()}"
    with pytest.raises(InvalidRequest, match=f"--scheduler: .*{address}"):
        decode("a.json", "--output-dir=out", "--scheduler", address)


@contextmanager
def running(module, *arguments, **options):
    command = [sys.executable, "-m", module, *arguments]
    with subprocess.Popen(command, env=os.environ | {"PYTHONPATH": ROOT}, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def dask(role, *arguments):
    local = "--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"
    return running("dask", role, *local, *arguments, cwd="/")


def test_a_lost_worker_loses_nothing():
    expected = {f"out/{n}.json": f"{n:b}".replace("0", "a").replace("1", "b") for n in range(12)}
    files = [write(Path(name).name, sequence(states)) for name, states in expected.items()]
    # The worker that opens this pipe is stuck in mid-task, and is killed there.
    Path("5.json").rename("later")
    os.mkfifo("5.json")
    port = free_port()
    address = f"127.0.0.1:{port}"
    worker = "worker", address, "--no-nanny", "--nthreads=2", f"--local-directory={Path.cwd()}"
    command = "decode", "model.json", *files, "--output-dir=out", "--scheduler", address

    with (
        dask("scheduler", f"--port={port}"),
        dask(*worker) as doomed,
        running("app", *command, stderr=subprocess.PIPE, text=True) as client,
    ):
        wait_until(lambda: len(outputs()) >= 2)
        with Path("5.json").open("w"):
            Path("later").replace("5.json")
            doomed.kill()
            doomed.wait()
        with dask(*worker):
            report = client.communicate(timeout=120)[1]
    assert client.returncode == 0, report
    assert outputs() == expected
    assert decode(*files, "--output-dir=out").stderr == "0 decoded, 12 skipped, 0 failed\n"


def test_a_file_of_the_same_name_from_another_folder_replaces_no_result():
    decode(write("jan/01.json", sequence("ab")), "--output-dir=out")
    run = decode(write("feb/01.json", sequence("bb")), "--output-dir=out")
    assert (run.exit_code, outputs()) == (1, {"out/01.json": "ab"})
    assert "holds the result of" in run.stderr
    assert "jan/01.json" in run.stderr
    decode("jan/01.json", "feb/01.json", "--output-dir=out")
    assert outputs() == {"out/01.json": "ab", "out/jan/01.json": "ab", "out/feb/01.json": "bb"}
