from itertools import cycle

import numpy as np
import pytest
from hmmlearn import hmm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import decoders
from decoders.errors import InvalidRequest, NoPath
from decoders.importers import from_hmmlearn
from decoders.model.emissions.estimation import Responsibilities
from tests.support.data import data_path
from tests.support.laws import LAWS, random_emission, request_of, with_gaps

CHAIN = {
    "initial": [0.5, 0.3, 0.2],
    "transitions": [[0.9, 0.1, 0], [0.05, 0.8, 0.15], [0.2, 0.1, 0.7]],
}
APART = {"type": "gaussian", "means": [[0], [3], [7]], "variances": [[1], [0.5], [2]]}
DURATIONS = {
    "table": {"probabilities": stats.binom.pmf(range(12), 11, [[0.2], [0.5], [0.7]])},
    "poisson": {"rates": [2, 5, 9], "max": 12},
    "negative_binomial": {"successes": [2, 3, 4], "probabilities": [0.5, 0.4, 0.5], "max": 12},
    "gamma": {"shapes": [2, 9, 5], "scales": [2, 0.7, 2], "max": 12},
    "gaussian": {"means": [3, 6, 11], "variances": [2, 1, 9], "max": 12},
}


def em(emission, *sequences, kind="hmm", **options):
    emission = {"type": emission} if isinstance(emission, str) else emission
    given = [{"observations": observations} for observations in sequences]
    return decoders.fit(kind=kind, emission=emission, sequences=given, **options)


def drawn(document, steps, seed=0):
    return decoders.sample(decoders.load({"kind": "hmm"} | document), steps, seed=seed).observations


def classic(name):
    return np.loadtxt(data_path(f"classic/{name}.csv"), delimiter=",", skiprows=1).T[-2:]


@pytest.mark.parametrize(("states", "published"), [(2, -341.8787), (3, -328.5275)])
def test_earthquakes_reach_the_published_likelihoods(states, published):
    fit = em("poisson", classic("earthquakes")[1], n_states=states, pseudocount=0)
    assert round(fit.report.log_likelihood, 4) == published
    assert fit.report.converged
    assert (np.diff(fit.model.document()["emission"]["rates"], axis=0) > 0).all()


@pytest.mark.parametrize("pseudocount", [0, None])
def test_the_nile_falls_after_1898(pseudocount):
    years, flow = classic("nile")
    model = em("gaussian", flow, n_states=2, pseudocount=pseudocount).model
    assert_array_equal(decoders.decode(model, flow).path, years <= 1898)
    if pseudocount is None:
        assert not decoders.decode(model, flow[(years >= 1931) & (years <= 1940)]).path.any()


@pytest.mark.parametrize("law", ["categorical", "poisson", "gaussian", "full"])
def test_iterations_are_those_of_hmmlearn(law):
    emission = random_emission(law, 3, 2, np.random.default_rng(0))
    data = drawn(CHAIN | {"emission": emission}, 300)
    options = {"init_params": "", "n_iter": 3, "tol": -np.inf}
    if law == "categorical":
        peer = hmm.CategoricalHMM(3, **options)
        peer.emissionprob_ = emission["probabilities"]
    elif law == "poisson":
        peer = hmm.PoissonHMM(3, **options)
        peer.lambdas_ = emission["rates"]
    else:
        peer = hmm.GaussianHMM(3, "full" if law == "full" else "diag", covars_prior=0, **options)
        peer.means_, peer.covars_ = (
            emission["means"],
            emission["covariances" if law == "full" else "variances"],
        )
    peer.startprob_, peer.transmat_ = map(np.array, CHAIN.values())
    start = from_hmmlearn(peer)
    fit = em(
        emission["type"], data[:99], [], data[99:], start=start, pseudocount=0, max_iterations=3
    )
    peer.fit(column := data.reshape(300, -1), [99, 201])
    assert_allclose(fit.report.log_likelihood, peer.score(column, [99, 201]), rtol=1e-11)
    found, expected = fit.model.document(), from_hmmlearn(peer).document()
    assert_allclose(found["transitions"], expected["transitions"], atol=1e-10)
    for name in emission.keys() - {"type"}:
        assert_allclose(found["emission"][name], expected["emission"][name], rtol=1e-8)


SEMI_MARKOV = [
    {"kind": "hsmm", "duration": {"type": law}, "censoring": censoring}
    for law, censoring in zip([*DURATIONS] * 2, cycle(["both", "none", "start", "end"]))
]


@pytest.mark.parametrize("pseudocount", [0, None, 2])
@pytest.mark.parametrize(
    ("law", "options"), [*zip(LAWS, cycle([{}])), *zip(cycle(LAWS), SEMI_MARKOV)]
)
def test_the_objective_never_falls_and_the_likelihood_is_the_models(law, options, pseudocount):
    random = np.random.default_rng(1)
    data = drawn(CHAIN | {"emission": random_emission(law, 3, 2, random)}, 90)
    parts = np.split(data if law == "categorical" else with_gaps(data, random), [1, 7, 40])
    options = options | {"restarts": 1, "max_iterations": 25, "tolerance": 0}
    fit = em(request_of(law), *parts, n_states=3, pseudocount=pseudocount, **options)
    assert fit.report.iterations > 5
    assert np.diff(fit.report.objective).min() > -1e-9
    results = decoders.decode_batch(fit.model, parts, include=["log_likelihood"])
    assert_allclose(fit.report.log_likelihood, sum(one.log_likelihood for one in results))


@pytest.mark.parametrize(
    "emission",
    [
        APART,
        {"type": "gaussian", "means": [[-0.2], [0], [0.3]], "variances": [[0.02], [1], [30]]},
        {"type": "poisson", "rates": [[1, 9], [4, 2], [12, 5]]},
        {"type": "bernoulli", "probabilities": [[0.1, 0.9, 0.2], [0.5, 0.1, 0.1], [0.9, 0.6, 0.9]]},
        {"type": "categorical", "probabilities": np.eye(3, 4) * 0.8 + 0.05},
    ],
)
def test_a_large_sample_gives_back_its_model_in_order(emission):
    fit = em(emission["type"], drawn(CHAIN | {"emission": emission}, 20_000), n_states=3)
    document = fit.model.document()
    assert_allclose(document["transitions"], CHAIN["transitions"], atol=0.03)
    for name in emission.keys() - {"type"}:
        assert_allclose(
            document["emission"][name],
            emission[name],
            rtol=0.05,
            atol=0.15 if "means" in emission else 0.03,
        )


@pytest.mark.parametrize("law", DURATIONS)
def test_a_large_sample_gives_back_its_durations(law):
    truth = {"kind": "hsmm", "transitions": (1 - np.eye(3)) / 2, "emission": APART}
    truth["duration"] = {"type": law} | DURATIONS[law]
    options = {
        "kind": "hsmm",
        "duration": {"type": law, "max": 12},
        "restarts": 2,
        "tolerance": 1e-7,
    }
    found = em("gaussian", drawn(truth, 20_000), n_states=3, **options).model
    tables = (
        np.exp(model.factors.durations.closed.later) for model in (found, decoders.load(truth))
    )
    assert_allclose(*tables, atol=0.04)


def test_a_start_is_normalised_and_keeps_its_zeros_names_and_order():
    start = {
        "kind": "hsmm",
        "states": ["late", "early"],
        "initial": [0, 5],
        "transitions": [[1, 0], [30, 10]],
        "final": [1, 0],
        "censoring": "end",
        "duration": {"type": "table", "probabilities": [[1, 1, 1], [0, 2, 2]]},
        "emission": {
            "type": "categorical",
            "symbols": list("xyz"),
            "probabilities": [[0, 1, 3], [3, 1, 0]],
        },
    }
    fit = em("categorical", "xxyxxzyzz", "xyzz", kind="hsmm", start=start, pseudocount=1)
    found = fit.model.document()
    assert (found["states"], found["censoring"], found["final"]) == (start["states"], "end", [1, 0])
    for name in ("initial", "transitions"):
        assert_array_equal(np.sign(found[name]), np.sign(start[name]))
    for name in ("duration", "emission"):
        assert_array_equal(*(np.sign(one[name]["probabilities"]) for one in (found, start)))
    with pytest.raises(NoPath) as refusal:
        em("categorical", "xxz", "", "zx", kind="hsmm", start=start)
    assert refusal.value.pointer == "/sequences/2/observations"
    with pytest.raises(InvalidRequest, match="as the starting model does"):
        em({"type": "categorical", "symbols": list("zyx")}, "xxz", kind="hsmm", start=start)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_variance_floor_scales_with_the_data(unit):
    data = np.r_[np.zeros(50), np.random.default_rng(0).normal(5, 1, 50)] * unit
    variances = em("gaussian", data, n_states=2).model.document()["emission"]["variances"]
    resolution = np.diff(np.unique(data)).min()
    assert_allclose(np.ravel(variances), [resolution**2 / (2 * np.pi), data[50:].var()], rtol=1e-3)


@pytest.mark.parametrize("kind", ["hmm", "hsmm"])
@pytest.mark.parametrize("law", LAWS)
def test_more_states_than_data(law, kind):
    for data in ([1], [None, None], [1, 1, 0]):
        fit = em(request_of(law), data, kind=kind, n_states=4, restarts=2, max_iterations=20)
        assert decoders.decode(fit.model, data).feasible


def test_a_seed_repeats_and_a_budget_stops():
    data, heard = drawn(CHAIN | {"emission": APART}, 200), []
    fits = [em("gaussian", data, n_states=4, seed=seed, restarts=2) for seed in (1, 1, 2)]
    assert fits[0].model.digest == fits[1].model.digest != fits[2].model.digest
    report = em("gaussian", data, n_states=3, seconds=0, progress=heard.append).report
    assert (report.stopped_by_budget, report.converged, report.iterations) == (True, False, 1)
    assert heard == [(1, report.objective[0], 1, 10)]


def test_threads_do_not_change_the_model():
    data, options = drawn(CHAIN | {"emission": APART}, 12_000), {"n_states": 3, "restarts": 4}
    assert len({em("gaussian", data, threads=n, **options).model.digest for n in (1, 3)}) == 1


@pytest.mark.parametrize(
    ("options", "pointer"),
    [
        ({"emission": {"type": "gaussian", "covariance": "full"}}, "/emission/covariance"),
        ({"emission": {"type": "gaussian"}, "duration": {"type": "gamma"}}, "/duration"),
        ({"emission": {"type": "gaussian"}, "restarts": 2}, "/restarts"),
    ],
)
def test_an_option_that_contradicts_the_start_is_refused(options, pointer):
    duration = {"type": "poisson"} | DURATIONS["poisson"]
    start = CHAIN | {"kind": "hsmm", "emission": APART, "duration": duration}
    with pytest.raises(InvalidRequest) as refusal:
        decoders.fit(kind="hsmm", sequences=[{"observations": [1]}], start=start, **options)
    assert refusal.value.pointer == pointer


@pytest.mark.parametrize(("states", "width"), [(3, 1), (19, 2), (2, 3), (19, 17)])
def test_weighted_moments_at_every_shape(states, width):
    random = np.random.default_rng(0)
    data = with_gaps(random.normal(size=(700, width)), random)
    weights, centres = random.random((700, states)), random.normal(size=(states, width))
    gaps = data[:, None] - centres
    for power, found in enumerate(Responsibilities.of_marginals(weights).moments(data, centres)):
        assert_allclose(found, np.nansum(weights[:, :, None] * (gaps**power + 0 * gaps), axis=0))


@pytest.mark.parametrize(("span", "width"), [(1, 2), (2, 3), (3, 2), (5, 1), (19, 2), (2, 17)])
@pytest.mark.parametrize("labelled", [False, True])
def test_weighted_products_at_every_shape(span, width, labelled):
    random = np.random.default_rng(0)
    data, weights = random.normal(size=(701, width)), random.random((701, span))
    data[::9] = np.nan
    gamma, dense = Responsibilities.of_marginals(weights), weights
    if labelled:
        labels = random.integers(3, size=701).repeat(random.integers(1, 12, 701))[:701]
        gamma = Responsibilities(labels * span, weights, 3 * span)
        dense = (np.eye(3)[labels, :, None] * weights[:, None]).reshape(701, -1)
    centres = random.normal(size=(gamma.n_states, width))
    gaps = np.nan_to_num(data[:, None] - centres)
    _, sums, products = gamma.moments(data, centres, full=True)
    assert_allclose(sums, np.einsum("tq,tqn->qn", dense, gaps))
    assert_allclose(products, np.einsum("tq,tqi,tqn->qin", dense, gaps, gaps))


def test_the_cubic_work_of_full_covariances_is_announced_before_it_is_done():
    def admit(cost):
        if cost.operations >= 2 * 1000**3:
            raise decoders.TooLarge("too much work")

    fields = {"kind": "hmm", "n_states": 2, "sequences": [{"observations": np.eye(2, 1000)}]}
    with pytest.raises(decoders.TooLarge, match="too much work"):
        decoders.fit(**fields, emission={"type": "gaussian", "covariance": "full"}, admit=admit)
