import math

import numpy as np
import orjson
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import decoders
from decoders.errors import InvalidModel, TooLarge, Unsupported
from tests.support.laws import LAWS, log_densities, model_of, random_emission, scores, with_gaps

# On both sides of a register, a vector and a tile.
SIZES = [(1, 1, 1), (3, 1, 37), (2, 2, 16), (9, 5, 23), (17, 9, 8), (2, 39, 17)]
INF = math.inf


def drawn(law, states, width, steps):
    random = np.random.default_rng([states, width])
    emission = random_emission(law, states, width, random)
    model = model_of(emission)
    return emission, model, model.emission.sample(random.integers(states, size=steps), random)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("law", LAWS)
def test_scores_are_scipys_log_densities(law, size):
    emission, model, data = drawn(law, *size)
    assert_allclose(scores(model, data), log_densities(emission, data), rtol=1e-11)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("law", LAWS[1:])
def test_missing_components_are_marginalised_out(law, size):
    emission, model, data = drawn(law, *size)
    data = with_gaps(data, np.random.default_rng(0))
    found = scores(model, data)
    assert_allclose(found, log_densities(emission, data), rtol=1e-11, atol=1e-14)
    assert not found[len(data) // 2].any()


@pytest.mark.parametrize("law", LAWS[1:])
def test_a_steps_score_does_not_depend_on_its_neighbours(law):
    _, model, data = drawn(law, 5, 6, 40)
    data = with_gaps(data, np.random.default_rng(0), 0.05)
    assert_array_equal(scores(model, data), [scores(model, step[None])[0] for step in data])


@pytest.mark.parametrize("size", [(3, 3, 120), (3, 30, 120)])
@pytest.mark.parametrize("law", [law for law in LAWS if "full" in law])
def test_gaps_that_recur_share_their_factors_and_change_no_score(law, size):
    emission, model, data = drawn(law, *size)
    data[::2, 0] = data[::3, 2] = np.nan
    found = scores(model, data)
    assert_allclose(found, log_densities(emission, data), rtol=1e-11)
    assert_array_equal(found, [scores(model, step[None])[0] for step in data])


@pytest.mark.parametrize("law", LAWS)
def test_samples_follow_the_law_and_survive_json(law):
    random = np.random.default_rng(1)
    emission = random_emission(law, 2, 2, random)
    model, path = model_of(emission), random.integers(2, size=40_000)
    sampled = model.emission.sample(path, random)
    data = np.array(orjson.loads(orjson.dumps(sampled, option=orjson.OPT_SERIALIZE_NUMPY)))
    for state in range(2):
        steps, own = data[path == state], {k: v[state] for k, v in emission.items() if k != "type"}
        if law == "categorical":
            assert_allclose(np.bincount(steps) / len(steps), own["probabilities"], atol=0.015)
        elif "means" not in own:
            assert_allclose(steps.mean(axis=0), *own.values(), rtol=0.02, atol=0.02)
        else:
            weights, means = own.get("weights", [1]), own["means"].reshape(-1, 2)
            within = (
                own["covariances"] if "full" in law else own["variances"][..., None] * np.eye(2)
            )
            spread = np.average(within.reshape(-1, 2, 2), 0, weights)
            spread += np.cov(means.T, aweights=weights, ddof=0) if "mixture" in law else 0
            assert_allclose(steps.mean(axis=0), weights @ means, atol=0.1)
            assert_allclose(np.cov(steps.T), spread, rtol=0.05, atol=0.1)


def test_zeros_give_the_real_minus_infinity():
    bernoulli = model_of({"type": "bernoulli", "probabilities": [0, 1]})
    assert_array_equal(scores(bernoulli, [0, 1, None]), [[0, -INF], [-INF, 0], [0, 0]])
    poisson = model_of({"type": "poisson", "rates": [0, 0]})
    assert_array_equal(scores(poisson, [0, 3]), [[0, 0], [-INF, -INF]])
    mixture = {"weights": [[0, 1]], "means": [[0, 50]], "variances": [[1, 1]]}
    assert_allclose(
        scores(model_of({"type": "gaussian_mixture", **mixture}), [0]), stats.norm.logpdf(50)
    )


def test_counts_of_every_size():
    counts = np.array([*range(130), 1000, 10**6, 10**9])
    expected = stats.poisson.logpmf(counts[:, None], [0.5, 700])
    assert_allclose(
        scores(model_of({"type": "poisson", "rates": [0.5, 700]}), counts), expected, 1e-13
    )


@pytest.mark.parametrize("spread", ["variances", "covariances"])
def test_a_far_mean_loses_no_digits_and_extremes_give_no_nan(spread):
    far = model_of({"type": "gaussian", "means": [1e12], spread: [0.25]})
    assert_allclose(scores(far, [1e12 + 1]), stats.norm.logpdf(1, 0, 0.5), rtol=1e-14)
    sharp = model_of({"type": "gaussian", "means": [-1e100], spread: [1e-100]})
    assert_allclose(scores(sharp, [1e100]), -2e300)


def test_features_in_very_different_units():
    units, correlations = np.array([1e-30, 1, 1e30]), np.full((3, 3), 0.6) + 0.4 * np.eye(3)
    covariances = [correlations * np.outer(units, units)]
    model = model_of({"type": "gaussian", "means": [[0, 0, 0]], "covariances": covariances})
    expected = stats.multivariate_normal.logpdf([1, -2, 3], cov=correlations)
    assert_allclose(scores(model, [[1, -2, 3] * units]), expected, rtol=1e-12)


def test_probabilities_are_divided_by_the_priors():
    model = model_of({"type": "probabilities", "priors": [0.8, 0.2]})
    found = scores(model, [[0.4, 0.6], None, [0, 1], {"0": 0.8}])
    assert_allclose(np.exp(found), [[0.5, 3], [1, 1], [0, 5], [1, 0]])


@pytest.mark.parametrize(("states", "width"), [(1, 1), (3, 4), (37, 20)])
def test_linear_scores_are_the_same_from_every_form(states, width):
    random = np.random.default_rng(2)
    weights, bias = random.normal(size=(states, width)), random.normal(size=states)
    names = [f"feature {n}" for n in range(width)]
    model = model_of({"type": "linear", "features": names, "weights": weights, "bias": bias})
    data = random.integers(2, size=(9, width))
    expected = scores(model, data)
    assert_allclose(expected, data @ weights.T + bias, atol=1e-13)
    listed = [[names[n] for n in np.flatnonzero(row)] + ["unknown"] for row in data]
    keyed = [dict(zip(names, row, strict=True)) for row in data.tolist()]
    mixed = [(listed, keyed, data.tolist())[t % 3][t] for t in range(9)]
    for form in (listed, keyed, mixed, data.tolist()):
        assert_array_equal(scores(model, form), expected)
        assert_array_equal(scores(model, [None, *form]), [[0] * states, *expected])
    parts = [model.emission.read(part, False) for part in (listed[:4], [], data[4:])]
    assert_array_equal(model.emission.score(model.emission.join(parts)[2:])[0], expected[2:])


def test_linear_takes_its_names_from_the_keys_in_any_order():
    weights = {"a": {"y": 2, "x": 1}, "b": {"z": 4}}
    for given in (weights, {"b": {"z": 4}, "a": {"x": 1, "y": 2}}):
        model = model_of({"type": "linear", "weights": given, "bias": {"b": 10}}, states=["a", "b"])
        assert (model.emission.features, model.emission.width) == (("x", "y", "z"), None)
        found = scores(model, [["x", "z", "x"], {"y": -0.5}, []])
        assert_array_equal(found, [[2, 14], [-1, 10], [0, 10]])
    indexed = model_of({"type": "linear", "weights": [{"2": 1}, {"0": 3}]})
    assert_array_equal(scores(indexed, [[1, 1, 5]]), [[5, 3]])


def gaussian(**spreads):
    return {"type": "gaussian", "means": [[0, 0]], **spreads}


@pytest.mark.parametrize(
    ("emission", "pointer", "words"),
    [
        (gaussian(), "", "either"),
        (gaussian(variances=[[1, 1]], covariances=[np.eye(2)]), "", "either"),
        (gaussian(variances=[[1, 0]]), "/variances/0/1", "positive"),
        (gaussian(variances=[{"0": 1}]), "/variances/0", "none may be left out"),
        (gaussian(covariances=[[[1, 1], [1, 1]]]), "/covariances/0", "positive definite"),
        (gaussian(covariances=[[[1, 0.5], [0, 1]]]), "/covariances/0", "symmetric"),
        (gaussian(covariances=[[[-1, 0], [0, 1]]]), "/covariances/0", "diagonal"),
        ({"type": "bernoulli", "probabilities": [[1.5]]}, "/probabilities/0/0", "from 0 to 1"),
        ({"type": "poisson", "rates": [-1]}, "/rates/0", "rate"),
        ({"type": "probabilities", "priors": [0]}, "/priors/0", "positive"),
        ({"type": "linear", "weights": [[1]]}, "/type", "'crf'"),
        (
            {
                "type": "categorical",
                "symbols": ["N"],
                "missing_symbols": ["N"],
                "probabilities": [[1]],
            },
            "/missing_symbols/0",
            "is a symbol",
        ),
    ],
)
def test_bad_parameters_are_refused_by_place(emission, pointer, words):
    with pytest.raises(InvalidModel, match=words) as refusal:
        model_of(emission, kind="hmm", transitions=[[1]])
    assert refusal.value.pointer == "/emission" + pointer


def test_a_key_that_implies_a_huge_table_is_refused_at_once():
    document = {"kind": "crf", "emission": {"type": "linear", "weights": [{"99999999999": 1}]}}
    with pytest.raises(TooLarge):
        decoders.load(document, limits=decoders.Limits())


def test_scores_from_elsewhere_cannot_be_sampled():
    with pytest.raises(Unsupported):
        decoders.sample(model_of({"type": "log_scores"}, kind="hmm", transitions=[[1]]), 3)


def test_linear_refuses_many_names_of_which_it_knows_none():
    model = model_of({"type": "linear", "weights": [{"w=the": 1}, {"w=a": 1}]})
    strange = [[f"word:{n}", "bias"] for n in range(19)]
    for form in (strange, [dict.fromkeys(step, 1.0) for step in strange] * 300):
        with pytest.raises(
            decoders.InvalidObservation, match=r"none of these 20 .*'word:0'.*'w=a'"
        ):
            decoders.decode(model, form)
    assert decoders.decode(model, strange, unknown_symbols="missing").score == 0
    batch = [strange[1:], strange, [*strange * 300, ["w=a"]], [None] * 30 + [["w=a"], *strange]]
    refused = [isinstance(one, Exception) for one in decoders.decode_batch(model, batch)]
    assert refused == [False, True, False, False]
