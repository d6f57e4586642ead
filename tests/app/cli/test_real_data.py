"""From public files to published results, as a user would go."""

import csv
import io
import json
from pathlib import Path

import pytest

from tests.support.command import output
from tests.support.data import data_path


def test_earthquake_counts_reach_the_published_likelihood():
    options = ("--emission", "poisson", "--n-states", 2, "--pseudocount", 0, "--report", "r.json")
    output("fit", data_path("classic/earthquakes.csv"), *options)
    report = json.loads(Path("r.json").read_text())
    assert report["log_likelihood"] == pytest.approx(-341.8787, abs=1e-4)


def test_the_nile_falls_after_1898():
    nile = data_path("classic/nile.csv")
    output("fit", nile, "--emission", "gaussian", "--states", "low,high", "-o", "nile.json")
    rows = csv.DictReader(io.StringIO(output("decode", "nile.json", nile)))
    assert [int(row["time"]) for row in rows if row["state"] == "high"] == list(range(1871, 1899))


def test_cross_validation_of_house_a_gives_the_published_figures():
    with data_path("kasteren/houseA_60s.csv").open() as file:
        rows = [[row["day"], row["state"], *row["change"]] for row in csv.DictReader(file)]
    header = ["day", "activity", *(f"sensor {i}" for i in range(14))]
    Path("a.csv").write_text("\n".join(map(",".join, [header, *rows])))
    options = ("--emission", "bernoulli", "--pseudocount", 0.01, "--json")
    report = output("evaluate", "a.csv", "--labels", "activity", "--leave-out", "day", *options)
    mean = json.loads(report)["mean"]
    assert (mean["f"], mean["accuracy"]) == pytest.approx((0.720, 0.923), abs=0.001)
