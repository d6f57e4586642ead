"""The search for the best maximum: starts, moves, collapse and the limits on its time."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import decoders
from benchmarks import recovery
from decoders.common.stopping import stopped_by
from decoders.learning import em_run, starts
from decoders.learning.kernels.small_fits import (
    LEAST,
    LOG_LIKELIHOOD,
    SAFE,
    STARTS,
    SmallChains,
    SmallSums,
    one_start,
    side_by_side,
    work_cells,
)
from tests.decoders.learning.test_em import APART, CHAIN, drawn, em


@pytest.mark.parametrize("kind", recovery.KINDS)
def test_default_fits_find_the_true_states(kind):
    assert all(recovery.is_recovered(kind(np.random.default_rng(seed))) for seed in range(100, 104))


@pytest.mark.parametrize("kind", [recovery.decades, recovery.counts, recovery.offset])
def test_split_and_merge_alone_mends_a_poor_start(kind):
    series = kind(np.random.default_rng(0))
    model = em(series.emission, series.values, n_states=series.truth.max() + 1, restarts=1).model
    assert (decoders.decode(model, series.values).path == series.truth).mean() > 0.97


@pytest.mark.parametrize("gap", [10, 1e4, 1e12])
def test_the_floor_does_not_depend_on_how_far_apart_the_states_are(gap):
    random, truth = np.random.default_rng(0), np.arange(400) // 50 % 2
    data = random.normal(gap * truth, np.where(truth, gap / 100, 0.01))
    found = em("gaussian", data, n_states=2).model.document()["emission"]["variances"]
    assert_allclose(np.ravel(found), [data[truth == state].var() for state in (0, 1)], rtol=1e-6)


@pytest.mark.parametrize("covariance", ["diagonal", "full"])
def test_whole_numbers_have_no_variance_near_zero(covariance):
    truth = np.arange(200) // 25 % 2
    data = np.column_stack([truth, np.random.default_rng(0).normal(9 * truth)])
    fit = em({"type": "gaussian", "covariance": covariance}, data, n_states=2)
    emission = fit.model.document()["emission"]
    spreads = emission.get("variances") or np.diagonal(emission["covariances"], 0, 1, 2)
    assert_allclose(np.array(spreads)[:, 0], 1 / (2 * np.pi), rtol=1e-3)
    assert fit.report.bic is not None


def test_two_exact_levels_keep_their_single_steps():
    truth = np.arange(300) // 30 % 2
    truth[[10, 100]] ^= 1
    fit = em("gaussian", 1500.0 * truth, n_states=2)
    assert_array_equal(decoders.decode(fit.model, 1500.0 * truth).path, truth)
    assert fit.report.collapsed_states == []


@pytest.mark.parametrize("family", ["gaussian", "lognormal"])
@pytest.mark.parametrize("labelled", [False, True])
def test_a_quiet_level_in_whole_numbers_has_not_collapsed(family, labelled):
    random, truth = np.random.default_rng(0), np.arange(400) // 25 % 2
    quiet = random.choice([1, 2], 400, p=[0.83, 0.17])
    data = np.where(truth, np.ceil(random.lognormal(2, 0.5, 400)), quiet)
    sequences = [{"observations": data, "labels": truth if labelled else None}]
    fit = decoders.fit(kind="hmm", emission={"type": family}, n_states=2, sequences=sequences)
    assert (decoders.decode(fit.model, data).path == truth).mean() > 0.97
    assert fit.report.collapsed_states == []


def test_a_fit_without_criteria_cannot_win_among_the_numbers_of_states():
    random = np.random.default_rng(0)
    data = random.normal(size=400) * (random.random(400) < 0.5)
    report = em("gaussian", data, n_states=range(1, 3)).report
    one, two = report.candidates
    assert (len(two.collapsed_states), two.aic, two.bic) == (1, None, None)
    assert two.log_likelihood > one.log_likelihood + 100
    assert (report.bic, report.n_parameters) == (one.bic, 2)


def test_the_lowest_bic_is_returned_with_each_candidates_own_figures():
    data = drawn(CHAIN | {"emission": APART}, 500)
    fit = em("gaussian", data, n_states=[4, 2, 3])
    assert [one.n_states for one in fit.report.candidates] == [2, 3, 4]
    assert fit.model.digest == em("gaussian", data, n_states=3).model.digest
    assert fit.report.candidates[0].bic == em("gaussian", data, n_states=2).report.bic


def test_shares_and_stays_follow_the_order_of_the_states():
    truth = np.tile([2] * 10 + [0] * 30 + [1] * 60, 4)
    report = em("gaussian", np.random.default_rng(0).normal(20 * truth), n_states=3).report
    assert_allclose([report.shares, report.mean_stays], [[0.3, 0.6, 0.1], [30, 60, 10]])


@pytest.mark.parametrize(("step", "fill"), [(20, 1e4), (70, -9999)])
def test_an_outlier_does_not_swap_heavy_tailed_states(step, fill):
    truth = np.arange(400) // 50 % 2
    x = 4 * truth + np.random.default_rng(0).normal(size=400)
    x[step], x[3] = fill, np.nan
    sequences = [{"observations": x}]
    fit = decoders.fit(kind="hmm", emission={"type": "student_t"}, n_states=2, sequences=sequences)
    assert_allclose(fit.model.document()["emission"]["means"], [[0], [4]], atol=0.3)


def test_leaps_reach_the_same_maximum_in_fewer_iterations(monkeypatch):
    start = CHAIN | {"kind": "hmm", "emission": APART | {"means": [[0], [0.7], [1.5]]}}
    data = drawn(start, 1500)
    quick = em("gaussian", data, start=start).report
    monkeypatch.setattr(em_run, "PLAIN_ITERATIONS", 10**6)
    plain = em("gaussian", data, start=start).report
    assert quick.iterations < plain.iterations / 2
    assert np.diff(quick.objective).min() > 0
    assert quick.objective[-1] == pytest.approx(plain.objective[-1], abs=1e-3)


@pytest.mark.parametrize(
    ("kernel", "q", "width", "per_step"),
    [
        *(
            (side_by_side, q, n, each)
            for q, n in [(1, 1), (2, 19), (3, 5)]
            for each in (False, True)
        ),
        *((one_start, q, 1, False) for q in (1, 3, 8)),
    ],
)
def test_the_small_kernels_equal_the_sums_over_all_paths(kernel, q, width, per_step):
    random, offsets = np.random.default_rng(0), np.array([0, 1, 6])
    initial, final = random.random((q, width)), random.random(q)
    moves, table = (
        random.random((6 if per_step else 1, q, q, width)),
        random.normal(size=(6, q, width)),
    )
    table[3] += 2000
    moves *= 1e-20  # so that α has to be scaled
    flat = moves.reshape(-1, q * q, width)
    sums = SmallSums(np.empty((6, q * width)), np.zeros(flat.shape), np.zeros((STARTS + q, width)))
    chains = SmallChains(initial, flat, final, table.reshape(6, -1), np.arange(6))
    kernel(chains, offsets, np.empty(work_cells(5, q)), sums)

    total, gamma, xi = 0, np.zeros(table.shape), np.zeros(moves.shape)
    for steps in (np.arange(1), np.arange(1, 6)):
        paths = np.array(list(np.ndindex((q,) * len(steps))))
        arcs = steps[1:] * per_step, paths[:, :-1], paths[:, 1:]
        scores = table[steps, paths].sum(axis=1) + np.log(moves[arcs]).sum(axis=1)
        scores += np.log(initial[paths[:, 0]] * final[paths[:, -1], None])
        total += special.logsumexp(scores, axis=0)
        np.add.at(gamma, (steps, paths), special.softmax(scores, axis=0)[:, None])
        np.add.at(xi, arcs, special.softmax(scores, axis=0)[:, None])
    assert_allclose(sums.totals[LOG_LIKELIHOOD], total)
    assert_allclose(sums.totals[STARTS:], gamma[:2].sum(axis=0))
    assert_allclose(sums.gamma.ravel(), gamma.ravel())
    assert_allclose(sums.xi.ravel(), xi.ravel())
    assert (sums.totals[LEAST] > SAFE).all()


def test_a_path_that_underflows_on_the_way_is_not_lost():
    """The early outlier favours a state from which there is no way back."""
    emission = {"type": "gaussian", "means": [0, 40], "variances": [1, 1]}
    start = {"kind": "hmm", "transitions": [[0.5, 0.5], [0, 1]], "emission": emission}
    data = [0, 40, 0, 0, 0, 40, 40]
    fit = em("gaussian", data, start=start, fixed=["/emission"], pseudocount=0, max_iterations=1)
    assert_allclose(fit.model.document()["transitions"][0], [0.8, 0.2])


@pytest.mark.parametrize(
    ("emission", "options"),
    [
        ({"type": "gaussian_mixture", "components": 1024}, {"n_states": 40}),
        ({"type": "gaussian"}, {"n_states": 300, "kind": "hsmm", "duration": {"type": "gamma"}}),
    ],
)
def test_first_guesses_look_at_the_clock_and_can_be_stopped(emission, options, monkeypatch):
    data, clustered = np.arange(12.0), []
    for module in (starts, decoders.model.families.gaussian_mixture):
        real = module.clusters
        monkeypatch.setattr(module, "clusters", lambda *a, f=real: clustered.append(1) or f(*a))
    report = em(emission, data, seconds=0, **options).report
    assert report.stopped_by_budget
    assert len(clustered) <= 2  # the states, and the first state's components

    def leave():
        raise TimeoutError

    with stopped_by(leave), pytest.raises(TimeoutError):
        em(emission, data, **options)
    assert len(clustered) <= 3


@pytest.mark.parametrize("fill", [999_999, 2**31 - 1])
def test_a_fill_value_costs_an_autoregression_no_digits(fill):
    random, truth, data = np.random.default_rng(0), np.arange(600) // 50 % 2, np.zeros(600)
    for t in range(1, 600):
        data[t] = [0.2, 0.8][truth[t]] * data[t - 1] + random.normal(0, [0.1, 1][truth[t]])
    data[300], truth[300:302] = fill, 2
    fit = decoders.fit(
        kind="hmm",
        emission={"type": "gaussian", "features": ["x"], "covariates": ["x[-1]"]},
        sequences=[{"observations": data, "labels": truth}],
    )
    found = fit.model.document()["emission"]
    for state in (0, 1):
        steps = np.flatnonzero(truth == state)[1 - state :]
        (slope, _), squares, *_ = np.polyfit(data[steps - 1], data[steps], 1, full=True)
        assert_allclose(found["slopes"][state], slope, rtol=1e-6)
        assert_allclose(found["variances"][state], squares / len(steps), rtol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_fill_values_take_no_heavy_tailed_state(seed):
    random = np.random.default_rng(seed)
    x = random.normal(4 * recovery.path(random, 4))
    x[random.choice(len(x), 6, replace=False)] = [-9999, -9999, 300, 300, 1e6, 2e6]
    means = em("student_t", x, n_states=4).model.document()["emission"]["means"]
    assert_allclose(np.ravel(means), [0, 4, 8, 12], atol=0.4)


@pytest.mark.parametrize("covariance", ["diagonal", "full"])
@pytest.mark.parametrize("fill", [2**31 - 1, 1e20, 9.97e36])
def test_a_state_that_gives_up_a_fill_value_keeps_its_digits(covariance, fill):
    data = np.random.default_rng(0).normal(size=(50, 2))
    wide = {"variances": [[fill**2] * 2]} if covariance == "diagonal" else {}
    emission = wide or {"covariances": [fill**2 * np.eye(2)]}
    emission |= {"type": "gaussian", "means": [[fill / 7, fill / 3]]}
    start = decoders.load({"kind": "hmm", "transitions": [[1]], "emission": emission})
    found = em("gaussian", data, start=start, max_iterations=1).model.document()["emission"]
    assert_allclose(found["means"][0], data.mean(axis=0))
    if covariance == "full":
        assert_allclose(found["covariances"][0], np.cov(data.T, bias=True))
    else:
        assert_allclose(found["variances"][0], data.var(axis=0))


@pytest.mark.parametrize("gaps", [0, 0.08])
@pytest.mark.parametrize("columns", [0, slice(None)])
@pytest.mark.parametrize("fill", [2**31 - 1, 1e20, 9.97e36])
def test_full_covariances_give_a_fill_value_a_state_of_its_own(fill, columns, gaps):
    random, truth = np.random.default_rng(0), np.arange(200) // 20 % 2
    data = random.normal(6 * truth[:, None], size=(200, 3))
    data[random.random(data.shape) < gaps] = np.nan
    data[[30, 130], columns], truth[[30, 130]] = fill, 2
    model = em({"type": "gaussian", "covariance": "full"}, data, n_states=3).model
    seen = ~np.isnan(data[:, 0])  # the other steps may belong with the fill value too
    assert_array_equal(decoders.decode(model, data).path[seen], truth[seen])


@pytest.mark.parametrize(("family", "seed"), [("gaussian", 2), ("gaussian", 7), ("student_t", 0)])
def test_a_strong_trend_does_not_hide_the_states(family, seed):
    emission = {"type": family, "features": ["y"], "covariates": ["x"]}
    laws = {
        "gaussian": {"variances": [1] * 5},
        "student_t": {"scales": [1] * 5, "degrees": [5] * 5},
    }
    law = laws[family] | {"means": 3.0 * np.arange(5), "slopes": [50] * 5}
    moves, trend = 0.95 * np.eye(5) + 0.01, {"x": np.linspace(-1, 1, 1500)}
    true = decoders.load({"kind": "hmm", "transitions": moves, "emission": emission | law})
    sampled = decoders.sample(true, 1500, seed=seed, columns=trend)
    data = {"columns": sampled.observations["columns"] | trend}
    model = em(emission, data, n_states=5).model
    fitted, expected = (decoders.decode(m, data, include=["log_likelihood"]) for m in (model, true))
    assert fitted.log_likelihood > expected.log_likelihood


@pytest.mark.parametrize("fill", [2**31 - 1, 1e20])
def test_a_fill_value_in_a_lag_does_not_lower_the_objective(fill):
    emission = {"type": "gaussian", "features": ["y"], "covariates": ["y[-1]"]}
    for random in map(np.random.default_rng, range(10)):
        y = np.zeros(600)
        for t in range(1, 600):
            mean, slope, deviation = [(0, 0.5, 0.5), (3, 0.2, 1)][t // 50 % 2]
            y[t] = random.normal(mean + slope * y[t - 1], deviation)
        y[random.random(600) < 0.05] = np.nan
        y[random.choice(598, 2) + 1] = fill
        objective = em(emission, {"columns": {"y": y}}, n_states=3).report.objective
        assert np.diff(objective).min() > -1e-3
