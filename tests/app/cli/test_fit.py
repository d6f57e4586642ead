import json
import os
import pty
import subprocess
import sys
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
import polars as pl
import pytest

import decoders
from app.files import options
from decoders.api.algorithms import ALGORITHMS
from tests.support.command import output, refusal, run
from tests.support.server import ROOT

DATA = ROOT / "examples/data"
LABELLED = (
    "year,site,flow,regime\n1,a,1,dry\n2,a,3,dry\n3,a,10,wet\n4,a,,wet\n1,b,14,wet\n2,b,2,dry\n"
)
COUNTING = ("--labels", "regime", "--sequence", "site", "--pseudocount", 0)


def fitted(text, *options):
    return json.loads(output("fit", "-", *options, stdin=text.encode()))


def test_counts_from_a_table_and_the_name_of_its_column():
    model = fitted(LABELLED, "--emission", "gaussian", *COUNTING)
    assert (model["states"], model["emission"]["features"]) == (["dry", "wet"], ["flow"])
    np.testing.assert_allclose(model["transitions"], [[0.5, 0.5], [0.5, 0.5]])
    np.testing.assert_allclose(np.ravel(model["emission"]["means"]), [2, 12])


def test_labels_that_are_numerals_stay_names():
    model = fitted(
        "s,k\na,10\nb,2\na,10\n", "--labels", "k", "--emission", "categorical", "--pseudocount", 0
    )
    assert (model["states"], model["emission"]["probabilities"]) == (["10", "2"], [[1, 0], [0, 1]])


def test_json_lines_carry_their_own_labels():
    pairs = [(["a", "b"], ["x", "y"]), (["b"], ["x"])]
    lines = "\n".join(json.dumps({"observations": x, "labels": y}) for x, y in pairs)
    model = fitted(lines, "--emission", "categorical", "--pseudocount", 0)
    assert model["emission"]["probabilities"] == [[0.5, 0.5], [0, 1]]


@pytest.mark.parametrize(
    ("letters", "symbols", "missing"), [("acgtNNAC", "ACGT", ["N"]), ("MNELNE", "ELMN", None)]
)
def test_n_is_a_gap_among_bases_and_a_symbol_among_amino_acids(letters, symbols, missing):
    emission = fitted(f">x\n{letters}\n", "--n-states", 1)["emission"]
    assert (emission["symbols"], emission.get("missing_symbols")) == (list(symbols), missing)


def test_a_start_supplies_kind_emission_and_columns_and_the_report_is_written():
    table = "rain,flow\n50,0\n52,2\n0,60\n2,62\n"
    model = fitted(table, "--start", "flow.json", "--pseudocount", 0, "--report", "report.json")
    np.testing.assert_allclose(model["emission"]["means"], [[1, 51], [61, 1]])
    assert json.loads(Path("report.json").read_text())["method"] == "em"


def test_words_alone_get_templates_of_spelling_that_carry_over_to_new_words():
    Path("train.conll").write_text("Anna B-PER\nruns O\n\nsee O\nBert B-PER\n\nCleo B-PER\n\n" * 5)
    output("fit", "train.conll", "-o", "m.json")
    answer = output("decode", "m.json", "-", "--format", "conll", stdin=b"with\nDora\nnow\n")
    assert answer == "with O\nDora B-PER\nnow O\n\n"


def test_templates_may_read_any_column_of_a_table():
    table = "Item,tag\na,x\nb,y\nb,x\na,x\na,y\n"
    model = fitted(table, "--kind", "crf", "--labels", "tag", "--template", "item[-1]")
    assert set(decoders.load(model).emission.features) == {"item[-1]=a", "item[-1]=b"}


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a,b\n1,5\n4,2\n3,9\n", "--emission poisson --n-states 2", "say with --columns"),
        ("a\n1\n", "--n-states 2", "give --emission"),
        ("a\n1\n", "--emission poisson", "--n-states"),
        ("a\n1\n", "--emission poisson --n-states 1 --max-iterations 0", "--max-iterations"),
        ("a\n1\n\n-2\n", "--emission poisson --n-states 1", "line 4: "),
        ("a,k\n1,\n2,\n", "--emission poisson --labels k", "the column 'k' is empty"),
        (
            "a,k\n1,x\n2,y\n",
            "--emission poisson --labels k --states x",
            "line 3: There is no state",
        ),
        (
            "a,k\n1,0\n",
            "--emission poisson --labels k --columns *",
            "includes the column of labels",
        ),
        ("a O\n\nb O\nc I-X\nd B-X\n", "--tag-scheme bio", "line 4: Under 'bio'"),
        ("a O\nb O\n", "--template pos[0]", "both features and labels"),
    ],
)
def test_refusals(text, options, message):
    assert message in refusal("fit", "-", *options.split(), stdin=text.encode())


def test_progress_shows_on_a_terminal_only():
    arguments = ["fit", DATA / "river.csv", "--emission", "gaussian", "--n-states", "2"]
    assert "Fitting" not in run(*arguments).err
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [sys.executable, "-m", "app", *arguments],
        cwd=ROOT,
        env=os.environ | {"TERM": "xterm"},
        stdout=subprocess.PIPE,
        stderr=terminal,
    ) as process:
        shown = b""
        while b"BIC" not in shown and b"Error" not in shown:
            shown += os.read(screen, 2**16)
        assert json.load(process.stdout)["kind"] == "hmm"
    os.close(screen)
    os.close(terminal)
    assert b"Fitting" in shown


def test_the_lists_in_the_help_are_those_of_the_core():
    fields = decoders.ModelDocument.model_fields
    assert options.Kind == fields["kind"].annotation
    assert options.Censoring == fields["censoring"].annotation
    assert options.Scheme == get_args(fields["tag_scheme"].annotation)[0]
    assert all(name in output("decode", "--help") for name in ALGORITHMS)


@pytest.mark.parametrize(("label", "doubt"), [("sleep", "'Sleep'"), ("NA", "a missing one")])
def test_a_label_that_looks_like_a_slip_must_be_asked_for(label, doubt):
    table = f"night,x,truth\na,1,Sleep\nb,2,Sleep\nb,4,{label}\n".encode()
    command = [
        "fit",
        "-",
        "--labels=truth",
        "--sequence=night",
        "--emission=poisson",
        "--columns=x",
    ]
    assert f"line 4: the label '{label}' looks like {doubt}" in refusal(*command, stdin=table)
    model = json.loads(output(*command, "--states", f"Sleep,{label}", stdin=table))
    assert model["states"] == ["Sleep", label]


def test_a_missing_cell_is_no_symbol():
    model = output("fit", "-", "--emission=categorical", "--n-states=1", stdin=b"w\nb\nNA\na\n")
    assert json.loads(model)["emission"]["symbols"] == ["a", "b"]


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("a,b\n1,\n2,\n", "poisson --n-states=1 --columns=a,b", "the column 'b' is empty"),
        ("Title\n\nw\na\nb\n", "categorical --n-states=1", "line 2: column 'Title' begins"),
        ('{"observations": [1, 2], "labels": ["a", 1.5]}', "poisson", "step 1: A label is"),
        ("n\n1\n", "poisson", "give --labels to learn from a column of states, or else --n-states"),
    ],
)
def test_nothing_is_learned_from_what_is_not_there(text, options, cause):
    assert cause in refusal("fit", "-", "--emission", *options.split(), stdin=text.encode())


def test_a_blank_label_is_an_unknown_state_to_fit_and_is_not_scored():
    table = "n,k\n1,low\n3,\n50,high\n60,?\n2,low\n"
    options = "--labels", "k", "--missing", "?"
    model = fitted(table, *options, "--emission", "poisson", "--pseudocount", 0)
    assert model["states"] == ["high", "low"]
    np.testing.assert_allclose(np.ravel(model["emission"]["rates"]), [55, 2], rtol=1e-6)
    scored = output("evaluate", "-", *options, "--model", "unnamed.json", stdin=table.encode())
    assert "accuracy 100.00% of 3 steps" in scored


@pytest.mark.parametrize("library", [pl, pd])
def test_the_library_leaves_the_same_columns_out_of_a_data_frame(library):
    columns = {
        "Year": [1990, 1991, 1995, 1996],
        "when": ["2 Jan 1990", "3 Jan 1991", "1 May 1995", "9 May 1996"],
        "nr": [10, 20, 30, 40],
        "flow": [1.0, 9.0, 2.0, 8.0],
    }
    printed = fitted(pl.DataFrame(columns).write_csv(), "--emission=gaussian", "--n-states=1")
    assert printed["emission"]["features"] == ["flow"]
    more = {
        "stamp": np.datetime64("2024-01-01", "ms") + np.array([0, 1, 5, 6]),
        "rise": [1, 2, 4, 8],
        "step": [0.5, 2, 0.1, 0.7],
    }
    sequences = [{"observations": library.DataFrame(columns | more)}]
    fit = decoders.fit(kind="hmm", emission={"type": "gaussian"}, n_states=1, sequences=sequences)
    assert fit.model.emission.features == ("flow", "rise", "step")


def test_a_column_of_symbols_without_a_header_does_not_lose_its_first():
    command = "fit", "-", "--emission=categorical", "--n-states=1"
    assert "begins with a symbol" in refusal(*command, stdin=b"rain\ndry\nrain\n")
    for cure, steps in ("--header=sky", 3), ("--columns=rain", 2):
        assert f"on {steps} steps" in run(*command, cure, stdin=b"rain\ndry\nrain\n").err


def test_symbols_that_look_alike_are_told():
    err = run("fit", "-", "--emission=categorical", "--n-states=1", stdin=b"s\ndry\nDry\n").err
    assert "'Dry', 'dry' count as two symbols" in err
