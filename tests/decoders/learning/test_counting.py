import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

import decoders
from decoders.errors import InvalidObservation, InvalidRequest, TooLarge, Unsupported
from tests.support.laws import LAWS, log_densities, model_of, random_emission, request_of, with_gaps

DURATIONS = ["table", "poisson", "negative_binomial", "gamma", "gaussian"]


def count(emission, *sequences, kind="hmm", **options):
    emission = {"type": emission} if isinstance(emission, str) else emission
    given = [{"observations": x, "labels": y} for x, y in sequences]
    return decoders.fit(kind=kind, emission=emission, sequences=given, **options)


@pytest.mark.parametrize("extra", [0, 0.5])
def test_the_pseudocount_is_added_to_every_count(extra):
    fit = count("categorical", (["x", "y", None, "y"], "AABB"), ("xx", "AB"), pseudocount=extra)
    document = fit.model.document()
    for found, counts in [
        (document["initial"], [2, 0]),
        (document["transitions"], [[1, 2], [0, 1]]),
        (document["emission"]["probabilities"], [[2, 1], [1, 1]]),
    ]:
        assert_allclose(found, np.add(counts, extra) / np.add(counts, extra).sum(-1, keepdims=True))
    assert (fit.report.n_parameters, fit.report.converged) == (5, True)


def test_switches_counts_and_priors():
    named = [["on"], [], {"on": None, "off": 1}, ["on"]]
    emission = count("bernoulli", (named, "AAAB"), pseudocount=1).model.document()["emission"]
    assert emission["features"] == ["off", "on"]
    assert_allclose(emission["probabilities"], [[2 / 5, 2 / 4], [1 / 3, 2 / 3]])
    fit = count("poisson", ([1, 4, None, 0], "AAAB"), pseudocount=0)
    assert fit.model.document()["emission"]["rates"] == [[2.5], [0]]
    fit = count("probabilities", (np.ones((4, 2)), "AAAB"), pseudocount=0)
    assert fit.model.document()["emission"]["priors"] == [0.75, 0.25]


@pytest.mark.parametrize("width", [1, 3, 19])
def test_gaussians_get_the_sample_moments_however_far_apart(width):
    random = np.random.default_rng(0)
    labels = random.integers(2, size=40).repeat(random.integers(1, 90, 40))
    data = random.normal(size=(len(labels), width)) + 1e8 * labels[:, None]
    full, diagonal = (
        count(request_of(law), (data, labels)).model.document()["emission"]
        for law in ("full", "gaussian")
    )
    for state in range(2):
        own = data[labels == state]
        assert_allclose(diagonal["means"][state], own.mean(axis=0), rtol=1e-12)
        assert_allclose(diagonal["variances"][state], own.var(axis=0), rtol=1e-7)
        assert_allclose(full["covariances"][state], np.cov(own.T, ddof=0), atol=1e-7)


def test_a_covariance_with_gaps_maximises_the_likelihood_of_what_was_seen():
    random = np.random.default_rng(1)
    data = with_gaps(random.multivariate_normal([1, 2], [[1, 0.8], [0.8, 2]], 60), random, 0.3)
    fit = count(request_of("full"), (data, "A" * 60), tolerance=1e-12)

    def loss(x):
        root = np.array([[x[2], 0], [x[3], x[4]]])
        law = {"type": "gaussian", "means": [x[:2]], "covariances": [root @ root.T]}
        return -log_densities(law, data).sum()

    assert_allclose(fit.report.log_likelihood, -optimize.minimize(loss, [1, 2, 1, 0, 1]).fun)


@pytest.mark.parametrize("law", LAWS)
def test_a_large_sample_gives_back_its_emission(law):
    random = np.random.default_rng(2)
    emission, labels = random_emission(law, 3, 2, random), random.integers(3, size=20_000)
    data = model_of(emission).emission.sample(labels, random)
    data = data if law == "categorical" else with_gaps(data, random, 0.05)
    fitted = count(request_of(law), (data, labels)).model.document()["emission"]
    fitted = {name: value for name, value in fitted.items() if value is not None}
    found, truth = (
        log_densities(e, data)[np.arange(len(labels)), labels] for e in (fitted, emission)
    )
    assert found.sum() > truth.sum()
    assert np.abs(found - truth).mean() < 0.05


@pytest.mark.parametrize("censoring", ["none", "end", "start", "both"])
def test_the_likelihood_is_the_score_of_the_labelled_paths(censoring):
    texts = ["AAABBCAAAAC", "BB", "CAAB"]
    fit = count(
        "categorical",
        *zip(texts, texts, strict=True),
        kind="hsmm",
        censoring=censoring,
        pseudocount=0,
    )
    total = sum(decoders.decode(fit.model, text).score for text in texts)
    assert_allclose(fit.report.log_likelihood, total)


@pytest.mark.parametrize("pseudocount", [None, 0])
@pytest.mark.parametrize(("law", "duration"), list(zip(LAWS, DURATIONS * 2, strict=False)))
def test_scant_data_still_gives_a_valid_model(law, duration, pseudocount):
    """One state is never seen, one is seen once, and a feature is constant or never there."""
    data = [0, 0, 0, 1] if law == "categorical" else [[0, 1, None]] * 3 + [[1, 1, None]]
    options = {"states": ["A", "B", "C"], "duration": {"type": duration}}
    model = count(
        request_of(law), (data, "AAAB"), kind="hsmm", pseudocount=pseudocount, **options
    ).model
    assert decoders.decode(model, data).path.tolist() == [0, 0, 0, 1]
    if pseudocount is None:
        unseen = [1] * 30 if law == "categorical" else [[1, 0, 1]] * 30
        for state in "ABC":
            forced = {step: [state] for step in range(30)}
            assert decoders.decode(model, unseen, allowed_states=forced).feasible


def test_an_idle_stretch_does_not_force_a_huge_longest_duration():
    labels = "AAABBBBB" * 20 + "I" * 50_000
    fit = count("categorical", (labels, labels), kind="hsmm")
    assert np.shape(fit.model.document()["duration"]["probabilities"]) == (3, 8)
    path = decoders.decode(fit.model, "AAA" + "B" * 99 + "II").path
    assert path.tolist() == [0] * 3 + [1] * 99 + [2] * 2


@pytest.mark.parametrize(
    ("observations", "missing", "symbols"),
    [
        ("tgNn", ["N"], ("g", "t")),
        ([3, 1, None, 1], None, None),
        ([-1, 1, 1, 1], None, ("-1", "1")),
        ([10**9, 1, 1, -9], ["-9"], ("1", "1000000000")),
        (["x", 2, "2", "x"], None, ("2", "x")),
    ],
)
def test_symbols_are_found_in_the_data(observations, missing, symbols):
    model = count({"type": "categorical", "missing_symbols": missing}, (observations, "AABB")).model
    assert model.emission.symbols == symbols
    assert decoders.decode(model, observations).feasible


def test_data_frames_are_matched_by_their_columns():
    first = pl.DataFrame({"b": [1, 3], "a": [10, 30]})
    fit = count("poisson", (first, "AA"), (first.select("a", "b"), "AA"), pseudocount=0)
    assert fit.model.emission.features == ("b", "a")
    assert fit.model.document()["emission"]["rates"] == [[2, 20]]
    logits = pl.DataFrame({"B": [-5, -5], "A": [-1, -2]})
    assert count("log_scores", (logits, "AB"), pseudocount=0).report.log_likelihood == -6
    bases = pl.DataFrame({"base": ["t", "g"]})
    assert count("categorical", (bases, "AB"), states=["B", "A"]).model.emission.symbols == (
        "g",
        "t",
    )


def test_smoothing_gives_nothing_to_ill_formed_tags():
    fit = count("categorical", ("xyz", ["B-X", "I-X", "O"]), tag_scheme="bio", pseudocount=1)
    assert fit.model.document()["initial"] == [2 / 3, 0, 1 / 3]
    assert fit.model.document()["transitions"][2] == [0.5, 0, 0.5]


@pytest.mark.parametrize(
    ("emission", "second", "error", "pointer"),
    [
        ("poisson", [1, 0.5], InvalidObservation, "/sequences/1/observations/1"),
        ("gaussian", [[1], [1, 2]], InvalidObservation, "/sequences/1/observations/1"),
        ("gaussian", "xy", InvalidObservation, "/sequences/1/observations"),
        ("categorical", [1, {}], InvalidObservation, "/sequences/1/observations/1"),
        ("probabilities", [1, 0], InvalidRequest, "/sequences/1/labels/1"),
        ("linear", [1, 1], Unsupported, "/emission/type"),
        (
            {"type": "gaussian", "covariance": "full", "features": list(map(str, range(20_000)))},
            [None, None],
            TooLarge,
            None,
        ),
    ],
)
def test_faults_name_their_place(emission, second, error, pointer):
    with pytest.raises(error) as refusal:
        count(emission, ([None, None], "AA"), (second, "AA"), limits=decoders.Limits())
    assert refusal.value.pointer == pointer
