"""Fits of mixed columns, lags and covariates on the transitions: published ones, and SciPy's."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import decoders
from decoders.learning import generative
from tests.support.data import data_path


def table_fit(frames, emission, labels=None, **options):
    given = zip(frames, labels or [None] * len(frames), strict=True)
    sequences = [{"observations": frame, "labels": own} for frame, own in given]
    fields = {"kind": "hmm", "n_states": 2, "pseudocount": 0} | options
    return decoders.fit(emission=emission, sequences=sequences, **fields)


def classic(name, by=None):
    frame = pl.read_csv(data_path(f"classic/{name}.csv"))
    return frame.partition_by(by) if by else [frame]


def mixed(**families):
    parts = [{"type": family, "features": [name]} for name, family in families.items()]
    return {"type": "independent", "parts": parts}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("covariates", "published"), [(None, -1892.9742), (["water"], -1884.7465)])
def test_the_elk_of_movehmm(covariates, published, seed):
    herd, emission = classic("elk", "elk"), mixed(step="gamma", angle="von_mises")
    fit = table_fit(herd, emission, transition_covariates=covariates, seed=seed)
    assert fit.report.log_likelihood == pytest.approx(published, abs=0.01)
    if covariates:
        document = fit.model.document()
        steps, slopes = document["emission"]["parts"][0], np.ravel(document["transition_slopes"])
        assert_allclose(np.multiply(steps["shapes"], steps["scales"]), [[0.352], [3.33]], rtol=0.01)
        assert_allclose(slopes * pl.concat(herd)["water"].std(), [0, -0.366, 1.059, 0], rtol=0.01)


@pytest.mark.parametrize(
    ("covariates", "published"), [(None, -296.1078), (["payoff[-1]"], -248.9722)]
)
def test_the_response_times_of_depmixs4(covariates, published):
    emission = mixed(log_time="gaussian", answer="categorical")
    fit = table_fit(classic("speed", "series"), emission, transition_covariates=covariates)
    assert fit.report.log_likelihood == pytest.approx(published, abs=0.01)


@pytest.mark.parametrize(
    ("covariates", "published", "field", "values", "errors"),
    [
        (None, -508.63592, "means", [3.7088, 9.5568], [0.1767, 0.3000]),
        (["rate[-1]"], -264.71069, "slopes", [0.7631, 1.0612], [0.0337, 0.0185]),
    ],
)
def test_the_federal_funds_rate_of_stata(covariates, published, field, values, errors):
    emission = {"type": "gaussian", "features": ["rate"], "tied": True, "covariates": covariates}
    fit = table_fit(classic("fedfunds"), emission, initial="stationary", standard_errors=True)
    assert fit.report.log_likelihood == pytest.approx(published, abs=0.01)
    assert_allclose(np.ravel(fit.model.document()["emission"][field]), values, rtol=1e-3)
    assert_allclose(np.ravel(fit.report.standard_errors["emission"][field]), errors, rtol=0.03)
    assert fit.report.scored_steps == [225 if covariates else 226]


def simulated():
    """Six sequences of 50 steps, whose moves depend on a number with gaps and on a text column."""
    random, shape = np.random.default_rng(0), (6, 50)
    heat, late = random.normal(20, 5, shape), random.random(shape) < 0.4
    truth = np.tile(np.arange(6)[:, None] % 2, 50)
    for t in range(1, 50):
        logits = -1 + np.where(truth[:, t - 1], -0.2, 0.2) * (heat[:, t] - 20) + late[:, t]
        truth[:, t] = truth[:, t - 1] ^ (random.random(6) < special.expit(logits))
    heat[random.random(shape) < 0.05] = np.nan
    return random.normal(3.0 * truth), heat, late, truth


X, HEAT, LATE, TRUTH = simulated()
GAUSSIAN = {"type": "gaussian", "features": ["x"]}
NAMES = {"transition_covariates": ["heat", "shift"]}


def frames(unit=1.0):
    shifts = np.where(LATE, "late", "early").astype(object)
    return [
        {"columns": {"x": x, "heat": heat * unit + 1000 * unit, "shift": shift}}
        for x, heat, shift in zip(X, HEAT, shifts, strict=True)
    ]


def log_likelihood(vector, labelled):
    """`vector` has the logit of the first state, each move's three coefficients, and the laws."""
    covariates = np.stack([np.ones(X.shape), np.nan_to_num(HEAT - np.nanmean(HEAT)), LATE], 2)
    leaves = special.expit(covariates @ vector[1:7].reshape(2, 3).T)
    densities = stats.norm.pdf(X[:, :, None], vector[7:9], np.exp(vector[9:]))
    densities *= (TRUTH[:, :, None] == [0, 1]) | (not labelled)
    alpha, total = np.tile(special.softmax([0, vector[0]]), (6, 1)), 0.0
    for t in range(50):
        if t:
            alpha = alpha * (1 - leaves[:, t]) + (alpha * leaves[:, t])[:, ::-1]
        sums = (alpha := alpha * densities[:, t]).sum(axis=1, keepdims=True)
        alpha, total = alpha / sums, total + np.log(sums).sum()
    return total


def maximum(labelled, free=slice(None)):
    def whole(x):
        vector = np.r_[np.zeros(8), 3.0, 0, 0]
        vector[free] = x
        return vector

    start = np.r_[np.zeros(8), 3.0, 0, 0][free]
    found = optimize.minimize(lambda x: -log_likelihood(whole(x), labelled), start)
    return whole(found.x), -found.fun


@pytest.mark.parametrize("labelled", [False, True])
def test_covariates_on_the_transitions_reach_scipys_maximum(labelled):
    best, value = maximum(labelled)
    options = {"standard_errors": True, "tolerance": 1e-12} | NAMES
    fit = table_fit(frames(), GAUSSIAN, TRUTH.tolist() if labelled else None, **options)
    document, report = fit.model.document(), fit.report
    assert (report.log_likelihood, report.n_parameters) == (pytest.approx(value, abs=1e-5), 11)
    assert document["transition_covariates"] == ["heat", "shift=early", "shift=late"]
    moves, slopes = ([0, 1], [1, 0]), np.array(document["transition_slopes"])
    assert_allclose(slopes[moves][:, [0, 2]], best[1:7].reshape(2, 3)[:, 1:], atol=1e-3)
    assert not slopes[[0, 1], [0, 1]].any()
    assert np.diff(report.objective).min() > -1e-9
    if not labelled:
        results = decoders.decode_batch(fit.model, frames(), include=["log_likelihood"])
        assert sum(one.log_likelihood for one in results) == pytest.approx(report.log_likelihood)

    def gradient(vector):
        return optimize.approx_fprime(vector, log_likelihood, 1e-5, labelled)

    errors = np.sqrt(np.linalg.inv(-optimize.approx_fprime(best, gradient, 1e-4)).diagonal())
    found = np.array(report.standard_errors["transition_slopes"], float)[moves]
    assert_allclose(found[:, [0, 2]], errors[1:7].reshape(2, 3)[:, 1:], rtol=0.01)
    assert np.isnan(found[:, 1]).all()


@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_a_covariates_unit_does_not_matter(unit):
    plain, other = (table_fit(frames(u), GAUSSIAN, pseudocount=None, **NAMES) for u in (1, unit))
    assert other.report.objective[-1] == pytest.approx(plain.report.objective[-1])
    slopes = (
        np.array(fit.model.document()["transition_slopes"])[:, :, 0] for fit in (plain, other)
    )
    assert_allclose(next(slopes), next(slopes) * unit, rtol=1e-4)


def test_a_start_with_covariates_goes_on_and_its_slopes_can_be_fixed(monkeypatch):
    start = table_fit(frames(), GAUSSIAN, max_iterations=2, **NAMES).model
    quick = table_fit(frames(), {"type": "gaussian"}, start=start).report
    assert quick.log_likelihood == pytest.approx(maximum(False)[1], abs=1e-4)
    monkeypatch.setattr(generative, "SMALL_CELLS", 0)  # as long input is fitted
    general = table_fit(frames(), {"type": "gaussian"}, start=start).report
    assert_allclose(general.objective[:8], quick.objective[:8])

    document = start.document()
    document["transition_slopes"] = np.zeros((2, 2, 3))
    document["transition_slopes"][0, 1, 0] = 0.1
    fit = table_fit(frames(), {"type": "gaussian"}, start=document, fixed=["/transition_slopes"])
    assert_allclose(fit.model.document()["transition_slopes"], document["transition_slopes"])
    assert fit.report.n_parameters == 7


def test_a_covariate_that_foretells_every_move_gets_a_finite_slope():
    truth = np.arange(200) // 10 % 2
    columns = {"x": np.random.default_rng(0).normal(9.0 * truth), "bell": np.arange(200) % 10 == 0}
    for pseudocount in (None, 0):
        options = {"transition_covariates": ["bell"], "pseudocount": pseudocount}
        fit = table_fit([{"columns": columns}], GAUSSIAN, **options)
        assert fit.report.converged
        assert 5 < fit.model.document()["transition_slopes"][0][1][0] < 100


@pytest.mark.parametrize("on_moves", [False, True])
def test_measurements_that_one_slip_made_text_are_no_levels(on_moves):
    random = np.random.default_rng(0)
    heat = ["<0.1", *random.uniform(10, 14, 199).round(1).astype(str).tolist()]
    sequences = [{"observations": {"columns": {"y": random.normal(size=200), "heat": heat}}}]
    emission = {"type": "gaussian", "features": ["y"]} | (
        {} if on_moves else {"covariates": ["heat"]}
    )
    moves = {"transition_covariates": ["heat"]} if on_moves else {}
    with pytest.raises(decoders.InvalidRequest, match="'heat' holds numbers as text"):
        decoders.fit(kind="hmm", n_states=2, emission=emission, sequences=sequences, **moves)


def test_an_id_is_no_covariate():
    columns = {"y": np.arange(300.0) % 7, "ticket": [f"t{row}" for row in range(300)]}
    emission = {"type": "gaussian", "features": ["y"], "covariates": ["ticket"]}
    sequences = [{"observations": {"columns": columns}}]
    with pytest.raises(decoders.InvalidRequest, match="'ticket': like an id"):
        decoders.fit(kind="hmm", n_states=2, emission=emission, sequences=sequences)
