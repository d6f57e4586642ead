"""Models that read a table by column: parts, covariates and lags."""

import io
import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from scipy import stats

import decoders
from tests.support.command import output, refusal

MIXED = ("--emission", "step=gamma", "--emission", "Cover=categorical", "--sequence", "elk")


@pytest.fixture
def walk():
    random, fast = np.random.default_rng(0), np.arange(120) // 10 % 2
    table = pl.DataFrame(
        {
            "elk": np.repeat(["a", "b", "c"], 40),
            "step": random.gamma(4, 0.1 + 3 * fast).round(3),
            "cover": np.where(random.random(120) < 0.2 + 0.6 * fast, "open", "wood"),
            "water": random.normal(size=120).round(2),
            "sky": random.choice(["clear", "rain"], 120),
        }
    )
    table[50, "step"] = 0
    table.write_csv("walk.csv", separator=";", decimal_comma=True)
    return table


def test_a_file_is_fitted_and_decoded_as_its_data_frames_are(walk):
    covariates = "--covariates", "sky,step[-1]", "--transition-covariates", "water"
    options = "--n-states=2", "--restarts=1", "--max-iterations=5"
    output("fit", "walk.csv", *MIXED, *covariates, *options, "-o", "m.json")
    frames = walk.partition_by("elk")
    parts = [
        {"type": family, "features": [name], "covariates": ["sky", "step[-1]"]}
        for family, name in [("gamma", "step"), ("categorical", "cover")]
    ]
    model = decoders.fit(
        kind="hmm",
        emission={"type": "independent", "parts": parts},
        transition_covariates=["water"],
        sequences=[{"observations": frame} for frame in frames],
        n_states=2,
        restarts=1,
        max_iterations=5,
    ).model
    assert decoders.load("m.json").digest == model.digest

    include = ["step_log_likelihoods", "predicted", "residuals"]
    answer = output(
        "decode", "m.json", "walk.csv", "--sequence=elk", "--include", ",".join(include)
    )
    columns = pl.read_csv(io.StringIO(answer), separator=";", decimal_comma=True)
    results = [decoders.decode(model, frame, include=include) for frame in frames]
    for name, part in zip(columns.columns[-3:], include, strict=True):
        expected = np.concatenate([getattr(result, part) for result in results]).ravel()
        np.testing.assert_allclose(columns[name], expected, rtol=1e-6, atol=1e-6)
    assert columns.columns[-3:] == ["step_log_likelihood", "predicted:step", "residual:step"]

    Path("new.csv").write_text("step,cover,water,sky\n1,open,0,rain\n1,open,0,snow\n")
    message = refusal("decode", "m.json", "new.csv")
    assert "line 3: In the column 'sky': " in message
    assert "'snow'" in message


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--emission step=gamma --emission water=gamma", "line 4: In the column 'water': "),
        ("--emission water=lognormal", "line 4: column 'water': "),
        ("--emission step=von_mises", "these are degrees"),
        ("--emission step=gama", "did you mean 'gamma'"),
        ("--emission gamma --emission poisson", "each time as COLUMN=FAMILY"),
        ("--emission water=von_mises --covariates step", "error: --covariates: "),
        ("--emission step=gamma --covariates wind", "has no column 'wind'"),
        ("--emission step=gamma --covariates day --time=", "the covariate 'day' holds dates"),
        ("--emission elk=categorical", "the column of labels or of sequences"),
    ],
)
def test_refusals_name_the_column_and_the_row(walk, options, message):
    walk.with_columns(water=pl.Series([1, 2, -1, 3] * 30), day=pl.date(2024, 1, 1)).write_csv(
        "walk.csv"
    )
    assert message in refusal("fit", "walk.csv", "--sequence=elk", "--n-states=2", *options.split())


def test_without_labels_each_group_gets_its_held_out_log_likelihood(walk):
    options = "--leave-out=elk", "--emission=water=gaussian", "--pseudocount=0", "--restarts=1"
    found = json.loads(output("evaluate", "walk.csv", *options, "--n-states=1-2", "--json"))
    own, others = walk["water"][:40], walk["water"][40:]
    expected = stats.norm(others.mean(), others.std(ddof=0)).logpdf(own).sum()
    one, two = found["candidates"]
    assert one["groups"]["a"]["log_likelihood"] == pytest.approx(expected)
    assert found["log_likelihood"] == max(one["log_likelihood"], two["log_likelihood"])


def test_a_zero_in_one_group_is_possible_when_that_group_is_left_out(walk):
    report = output("evaluate", "walk.csv", "--leave-out=elk", *MIXED, "--n-states=1")
    assert "held-out log-likelihood -" in report


def test_a_fit_and_its_decoding_are_drawn(walk):
    import matplotlib as mpl

    options = "--states=slow,fast", "--restarts=1", "-o", "m.json"
    with mpl.rc_context({"svg.fonttype": "none"}):
        output("fit", "walk.csv", *MIXED, *options, "--plot", "fit.svg")
        output("decode", "m.json", "walk.csv", "--sequence=elk", "--plot", "path.svg")
    fit, path = (set(ElementTree.parse(f"{x}.svg").getroot().itertext()) for x in ("fit", "path"))
    assert {"step", "wood", "fast", "residual"} <= fit
    assert {"step", "fast"} <= path


def test_a_service_answers_columns_as_the_library_does(walk, server):
    options = "--covariates=step[-1],sky", "--n-states=2", "--restarts=1", "--max-iterations=2"
    output("fit", "walk.csv", *MIXED, *options, "-o", "m.json")
    command = "decode", "m.json", "walk.csv", "--sequence=elk", "--include=predicted,residuals"
    assert output(*command, "--url", server.url) == output(*command)
