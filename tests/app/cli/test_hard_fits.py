"""Made-up series on which EM can end wrong and yet converge. `truth` is each row's true state."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.support.command import output, refusal, run

FITS = Path(__file__).parent / "fits"
GAUSSIAN = "--columns", "x", "--emission", "gaussian"


def decoded(tmp_path, name, *options):
    """The model that is fitted to a file, and its path through that file."""
    model = tmp_path / "model.json"
    output("fit", FITS / name, *options, "-o", model)
    answer = json.loads(output("decode", model, FITS / name, "--to", "json"))
    return json.loads(model.read_text()), np.array(answer["path"])


@pytest.mark.parametrize(
    ("name", "columns", "family", "levels"),
    [
        ("power.csv", "x", "gaussian", [0.5, 3, 9000]),
        ("decades.csv", "x", "gaussian", [1, 10, 100, 1000]),
        ("spike.csv", "x", "gaussian", [0, 4, 999_999]),
        ("counts.csv", "x", "poisson", [0.2, 3, 30, 3000]),
        ("flag.csv", "x,flag", "gaussian", [0, 4]),
    ],
)
def test_the_true_states_are_found(tmp_path, name, columns, family, levels):
    options = "--columns", columns, "--emission", family, "--n-states", len(levels)
    model, path = decoded(tmp_path, name, *options)
    found = np.array(model["emission"]["rates" if family == "poisson" else "means"])[:, 0]
    assert_allclose(found, levels, rtol=0.03, atol=0.08)
    assert (path == np.loadtxt(FITS / name, delimiter=",", skiprows=1)[:, -1]).mean() > 0.98


def test_a_state_on_exact_zeros_does_not_win_by_bic(tmp_path):
    options = "--n-states", "2-4", "--report", tmp_path / "report.json"
    status, model, summary = run("fit", FITS / "zeros.csv", *GAUSSIAN, *options)
    variances = np.ravel(json.loads(model)["emission"]["variances"])
    assert_allclose(sorted(variances), [0.25, 5.6], rtol=0.05)
    two, *more = json.loads((tmp_path / "report.json").read_text())["candidates"]
    assert [one["bic"] is None or one["bic"] > two["bic"] for one in more] == [True, True]
    assert (status, "2 (best)" in summary) == (0, True)


def test_a_collapsed_state_is_named_and_the_criteria_are_withheld(tmp_path):
    emission = {"type": "gaussian", "features": ["x"], "means": [0, 0], "variances": [1e-6, 3]}
    start = {"kind": "hmm", "states": ["stuck", "free"], "emission": emission}
    (tmp_path / "start.json").write_text(json.dumps(start | {"transitions": [[0.5, 0.5]] * 2}))
    summary = run("fit", FITS / "zeros.csv", "--start", tmp_path / "start.json").err
    assert "Collapsed: state 'stuck'" in summary
    assert "AIC, BIC        withheld" in summary


@pytest.mark.parametrize(
    ("start", "named"),
    [("alike_start.json", "state 0 and state 1 end up equal"), ("far_start.json", "to state 1.")],
)
def test_a_start_that_leaves_a_state_idle_is_refused(start, named):
    assert named in refusal("fit", FITS / "two_levels.csv", "--start", FITS / start)


def test_states_of_dna_rise_in_gc(tmp_path):
    output("fit", FITS / "islands.fa", "--states", "lowGC,highGC", "-o", tmp_path / "model.json")
    runs = output("decode", tmp_path / "model.json", FITS / "islands.fa").splitlines()
    assert [run.split()[1:4] for run in runs if "highGC" in run] == [["601", "1005", "highGC"]]


def test_the_summary_shows_what_was_learned():
    text = "x,s\n1,a\n3,a\n10,b\n14,b\n12,b\n12,b\n2,a\n2,a\n"
    options = *GAUSSIAN, "--labels", "s", "--pseudocount", 0, "--standard-errors"
    lines = [
        line.split() for line in run("fit", "-", *options, stdin=text.encode()).err.splitlines()
    ]
    assert ["share", "of", "steps", "50.0%", "50.0%"] in lines
    assert ["mean", "stay", "2.0", "4.0"] in lines
    assert ["means:", "x", "2", "±", "0.354", "12", "±", "0.707"] in lines
    assert ["b", "0.25", "±", "0.216", "0.75", "±", "0.216"] in lines


@pytest.mark.parametrize("counts", ["two", "2-", "0-3", "1-999", ""])
def test_a_bad_range_of_states_is_refused(counts):
    assert "--n-states" in refusal("fit", FITS / "two_levels.csv", *GAUSSIAN, "--n-states", counts)
