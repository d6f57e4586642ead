"""The contributors' page is enough: its two files, once registered, work in a copy of the code."""

import json
import math
import re
import shutil
import subprocess
import sys

import pytest

from tests.support.server import ROOT

MODEL = {
    "kind": "hsmm",
    "states": ["slow", "quick"],
    "transitions": [[0, 1], [1, 0]],
    "duration": {"type": "table", "probabilities": [[0.5, 0.5], [0.5, 0.5]]},
    "emission": {"type": "exponential", "features": ["wait"], "rates": [0.1, 10]},
}


def register(file, imported, old, new):
    head, body = file.read_text().split("\n\n", 1)
    assert old in body
    file.write_text(f"{head}\n\n{imported}\n{body.replace(old, new)}")


def test_a_new_emission_and_a_new_algorithm_are_a_file_each(tmp_path):
    for package in ("app", "decoders"):
        shutil.copytree(ROOT / package, tmp_path / package)
    page = (ROOT / "docs/contributing.md").read_text("utf-8")
    emission, algorithm = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    (tmp_path / "decoders/model/families/exponential.py").write_text(emission, "utf-8")
    (tmp_path / "decoders/api/algorithms/best_allowed.py").write_text(algorithm, "utf-8")
    imported = "from decoders.model.families.exponential import Exponential"
    register(
        tmp_path / "decoders/model/families/independent.py",
        imported,
        "| Multinomial",
        "| Multinomial | Exponential",
    )
    imported = "from decoders.api.algorithms import best_allowed"
    entry = '"best_allowed": best_allowed.ALGORITHM, "viterbi":'
    register(tmp_path / "decoders/api/algorithms/__init__.py", imported, '"viterbi":', entry)

    (tmp_path / "model.json").write_text(json.dumps(MODEL))
    (tmp_path / "waits.csv").write_text("wait\n9\n12\n0.1\n")
    options = "--algorithm", "best_allowed", "--to", "json"
    command = sys.executable, "-m", "app", "decode", "model.json", "waits.csv", *options
    answer = json.loads(subprocess.check_output(command, cwd=tmp_path))
    assert answer["path"] == ["slow", "slow", "quick"]
    assert answer["score"] == pytest.approx(math.log(0.5**3 * 0.1 * 0.1 * 10) - 0.9 - 1.2 - 1)
