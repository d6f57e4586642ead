"""Long sequences and many states, against hmmlearn."""

import tracemalloc

import numpy as np
import pytest
from hmmlearn.hmm import GaussianHMM

import decoders
from tests.support.forms import in_both_forms
from tests.support.oracle import close

PARTS = ["log_likelihood", "marginals", "filtered", "confidence", "segments"]


def gaussian(random, states, allowed=True, **fields):
    transitions = random.random((states, states)) * allowed
    emission = {"type": "gaussian", "means": random.normal(0, 2, states), "variances": [1] * states}
    return {
        "kind": "hmm",
        "initial": random.dirichlet(np.ones(states)),
        "transitions": transitions / transitions.sum(axis=1, keepdims=True),
        "emission": emission,
    } | fields


def peer(initial, transitions, means):
    estimator = GaussianHMM(len(initial))
    estimator.n_features, estimator.startprob_, estimator.transmat_ = 1, initial, transitions
    estimator.means_, estimator.covars_ = means[:, None], np.ones((len(means), 1))
    return estimator


def shape_of(name, states, random):
    gaps = np.subtract.outer(range(states), range(states))
    scattered = (random.random(gaps.shape) < 0.04) | (gaps == 0)
    return {
        "dense": True,
        "banded": abs(gaps) <= 3,
        "onward": (gaps == 0) | (gaps == -1),
        "scattered": scattered,
    }[name]


@in_both_forms
@pytest.mark.parametrize(
    ("shape", "states", "steps"),
    [
        ("dense", 3, 30_000),
        ("dense", 16, 5000),
        ("dense", 17, 4000),
        ("dense", 49, 1500),
        ("banded", 90, 800),
        ("onward", 60, 1200),
        ("scattered", 90, 800),
    ],
)
def test_a_chain_agrees_with_hmmlearn(form, shape, states, steps):
    random = np.random.default_rng(states)
    document = gaussian(random, states, shape_of(shape, states, random))
    estimator = peer(document["initial"], document["transitions"], document["emission"]["means"])
    observations = random.normal(0, 2, (steps, 1))
    log_likelihood, marginals = estimator.score_samples(observations)
    with form():
        model = decoders.load(document)
        result = decoders.decode(model, observations, include=PARTS)
        alone = [getattr(decoders.decode(model, observations, include=[p]), p) for p in PARTS[:2]]
    assert result.log_likelihood == alone[0] == close(log_likelihood)
    np.testing.assert_allclose(result.marginals, marginals, atol=1e-9)
    np.testing.assert_allclose(alone[1], marginals, atol=1e-9)
    assert result.filtered[200] == close(estimator.predict_proba(observations[:201])[-1])


@in_both_forms
@pytest.mark.parametrize(("states", "longest", "steps"), [(2, 30, 1500), (19, 4, 1000)])
def test_a_semi_markov_model_agrees_with_hmmlearn_on_its_countdown_chain(
    form, states, longest, steps
):
    """State j·D + k of the chain is state j with k steps still to go."""
    random = np.random.default_rng(states)
    table = random.dirichlet(np.ones(longest), states)
    duration = {"type": "table", "probabilities": table}
    document = gaussian(random, states, kind="hsmm", duration=duration, censoring="end")
    moves = np.kron(np.eye(states), np.eye(longest, k=-1))
    moves[::longest] = (document["transitions"][:, :, None] * table).reshape(states, -1)
    initial = (document["initial"][:, None] * table).ravel()
    estimator = peer(initial, moves, document["emission"]["means"].repeat(longest))
    observations = random.normal(0, 2, (steps, 1))
    log_likelihood, marginals = estimator.score_samples(observations)
    with form():
        result = decoders.decode(decoders.load(document), observations, include=PARTS)
    assert result.log_likelihood == close(log_likelihood)
    np.testing.assert_allclose(
        result.marginals, marginals.reshape(steps, states, -1).sum(2), atol=1e-9
    )
    early = estimator.predict_proba(observations[:101])[-1]
    assert result.filtered[100] == close(early.reshape(states, -1).sum(axis=1))


@pytest.mark.parametrize("states", [5, 35])
def test_the_same_matrix_at_every_step_changes_nothing(states):
    random = np.random.default_rng(states)
    document, observations = gaussian(random, states), random.normal(0, 2, 40)
    model, matrices = decoders.load(document), np.stack([document["transitions"]] * 39)
    plain = decoders.decode(model, observations, include=PARTS)
    stepped = decoders.decode(model, observations, include=PARTS, step_transitions=matrices)
    assert stepped.marginals == close(plain.marginals)
    assert stepped.segments.probability == close(plain.segments.probability)


POISSON = {"kind": "hsmm", "duration": {"type": "poisson", "rates": [1, 2, 3], "max": 6}}


@in_both_forms
@pytest.mark.parametrize("fields", [{}, POISSON], ids=["chain", "semi-Markov"])
def test_a_million_steps_are_as_exact_as_a_few(form, fields):
    """The chain soon forgets, so the first steps hardly depend on those past the thousandth."""
    random = np.random.default_rng(0)
    observations = random.normal(0, 2, 10**6)
    with form():
        model = decoders.load(gaussian(random, 3, **fields))
        long, short = (
            decoders.decode(model, observations[:n], include=["marginals"]).marginals
            for n in (10**6, 1000)
        )
    assert abs(long.sum(axis=1) - 1).max() < 1e-12
    np.testing.assert_allclose(long[:500], short[:500], atol=1e-12)


def peak_bytes(model, observations, **options):
    decoders.decode(model, observations[:20], **options)  # layouts are the model's own
    tracemalloc.start()
    decoders.decode(model, observations, threads=1, **options)  # each thread has its own block
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@pytest.mark.parametrize("fields", [{}, POISSON], ids=["chain", "semi-Markov"])
def test_memory_stays_within_the_estimate_and_the_likelihood_needs_no_table(fields):
    random = np.random.default_rng(0)
    model, observations = decoders.load(gaussian(random, 3, **fields)), random.normal(0, 2, 10**5)
    for options in [
        *({"include": [part, "segments"]} for part in PARTS[1:4]),
        *({"include": [], "algorithm": name} for name in ("posterior", "posterior_viterbi")),
    ]:
        assert (
            peak_bytes(model, observations, **options)
            < decoders.cost(model, 10**5, **options).bytes
        )
    observations = np.tile(observations, 4)
    bare, summed = (peak_bytes(model, observations, include=parts) for parts in ([], PARTS[:1]))
    assert summed - bare < 8 * len(observations)


def test_a_sparse_model_of_many_states_needs_no_square_table():
    states = 20_000
    ring = {str(i): {str((i + hop) % states): 0.5 for hop in (1, 7919)} for i in range(states)}
    document = {"kind": "hmm", "initial": {"0": 1}, "transitions": ring, "states": [*ring]}
    model = decoders.load(document | {"emission": {"type": "log_scores"}})
    result = decoders.decode(model, np.zeros((3, states)), include=PARTS)
    assert result.marginals[2, [2, 7920, 15838]] == close([0.25, 0.5, 0.25])
    assert peak_bytes(model, np.zeros((3, states)), include=PARTS) < 1000 * states
