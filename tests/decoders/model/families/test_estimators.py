"""Each family's M-step: it recovers a model, never lowers the objective, and finds a maximum."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize

import decoders
from tests.support import tables
from tests.support.laws import model_of
from tests.support.tables import WITH_ZEROS, takes_covariates

TRUTH = {
    "gaussian": {"means": [0, 4], "variances": [1, 2]},
    "student_t": {"means": [0, 7], "scales": [1, 1.5], "degrees": [3, 5]},
    "gamma": {"shapes": [1.2, 9], "scales": [0.5, 1]},
    "lognormal": {"means": [0, 2], "variances": [0.5, 0.2]},
    "beta": {"alphas": [0.8, 9], "betas": [4, 3]},
    "von_mises": {"means": [-2.5, 0.5], "concentrations": [1.5, 6]},
    "poisson": {"rates": [2, 12]},
    "negative_binomial": {"means": [2, 30], "dispersions": [1.5, 6]},
    "bernoulli": {"probabilities": [0.1, 0.85]},
    "multinomial": {"probabilities": [[0.2, 0.3, 0.5], [0.6, 0.3, 0.1]]},
    "categorical": {"probabilities": [[0.8, 0.15, 0.05], [0.1, 0.2, 0.7]]},
}
VARIANTS = [(family, False, False) for family in TRUTH]
VARIANTS += [(family, True, False) for family in WITH_ZEROS]
VARIANTS += [(family, family in WITH_ZEROS, True) for family in TRUTH if takes_covariates(family)]
CHAIN = {"kind": "hmm", "transitions": [[0.97, 0.03], [0.04, 0.96]]}
QUICK = {"n_states": 2, "restarts": 1, "tolerance": 1e-7}


def truth(family, zeros, regressed):
    part = {name: np.reshape(value, (2, -1)).astype(float) for name, value in TRUTH[family].items()}
    part |= {"zero_probabilities": np.array([[0.3], [0.1]])} if zeros else {}
    if regressed:
        slopes = np.array([[[0.4]], [[-0.3]]])
        part["slopes"] = slopes * [[0], [1], [-1]] if family == "categorical" else slopes
        part["covariates"] = ["u"]
    part |= {"symbols": tables.SYMBOLS} if family == "categorical" else {}
    return part | {"type": family, "features": list("xyz" if family == "multinomial" else "x")}


def drawn(emission, steps):
    u = np.random.default_rng(0).normal(size=steps)
    given = {"u": u - u.mean()} if "covariates" in emission else None
    given = {"total": [8] * steps} if emission["type"] == "multinomial" else given
    return decoders.sample(model_of(emission, **CHAIN), steps, seed=3, columns=given)


def request_of(emission):
    if "parts" in emission:
        return {"type": "independent", "parts": list(map(request_of, emission["parts"]))}
    asked = {
        name: emission[name] for name in ("type", "features", "covariates") if name in emission
    }
    counted = emission["type"] in tables.COUNTS and "zero_probabilities" in emission
    return asked | ({"zero_inflated": True} if counted else {})


def fit(emission, observations, labels=None, **options):
    sequences = [{"observations": observations, "labels": labels}]
    return decoders.fit(kind="hmm", emission=emission, sequences=sequences, **options)


def assert_rises(objective):
    assert np.diff(objective).min(initial=0) >= -1e-9 * abs(objective[-1])


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_a_large_sample_gives_its_model_back(variant):
    emission = truth(*variant)
    found = fit(request_of(emission), drawn(emission, 12_000).observations, **QUICK)
    document = found.model.document()
    assert found.report.converged
    assert_rises(found.report.objective)
    assert_allclose(document["transitions"], CHAIN["transitions"], atol=0.012)
    for name, value in emission.items():
        if isinstance(value, np.ndarray):
            loose = name in ("degrees", "dispersions", "slopes")
            assert_allclose(
                document["emission"][name], value, rtol=0.2 if loose else 0.08, atol=0.04
            )


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_with_labels_no_optimiser_finds_a_likelier_law(variant):
    emission = truth(*variant)
    path, observations = drawn(emission, 300)
    options = {"pseudocount": 0, "tolerance": 1e-14}
    found = fit(request_of(emission), observations, path, **options).model.document()["emission"]
    if not isinstance(observations, dict):
        table = np.reshape(np.array(observations, object), (300, -1))
        observations = {"columns": dict(zip(emission["features"], table.T, strict=True))}
    fields = {
        name: np.array(found[name]) for name, value in emission.items() if hasattr(value, "shape")
    }
    sizes = np.cumsum([field.size for field in fields.values()])

    def loss(step):
        steps = zip(fields.items(), np.split(step, sizes[:-1]), strict=True)
        moved = {name: field * np.exp(own.reshape(field.shape)) for (name, field), own in steps}
        if emission["type"] in ("categorical", "multinomial"):
            moved["probabilities"] /= moved["probabilities"].sum(axis=1, keepdims=True)
        return -tables.log_scores(found | moved, observations["columns"])[range(300), path].sum()

    assert_allclose(optimize.approx_fprime(np.zeros(sizes[-1]), loss, 1e-7), 0, atol=2e-3)


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.sampled_from([0, None]), st.sampled_from(["hmm", "hsmm"]))
def test_em_never_lowers_its_objective_on_a_dirty_table(seed, pseudocount, kind):
    random = np.random.default_rng(seed)
    document = tables.random_table_model(kind, 2, random)
    sequences = [
        {"columns": tables.random_columns(document, steps, random)} for steps in (70, 1, 50)
    ]
    found = decoders.fit(
        kind=kind,
        n_states=2,
        emission=request_of(document["emission"]),
        transition_covariates=document.get("transition_covariates"),
        sequences=[{"observations": one} for one in sequences],
        pseudocount=pseudocount,
        restarts=2,
        max_iterations=12,
    )
    assert_rises(found.report.objective)
    results = decoders.decode_batch(found.model, sequences, include=["log_likelihood"])
    assert sum(one.log_likelihood for one in results) == pytest.approx(found.report.log_likelihood)


@pytest.mark.parametrize("family", ["gaussian", "poisson", "categorical"])
def test_a_covariates_unit_changes_nothing(family):
    emission = truth(family, False, True)
    columns = drawn(emission, 400).observations["columns"]
    first, second = (
        fit(request_of(emission), {"columns": columns | {"u": u}}, n_states=2, restarts=2)
        for u in (columns["u"], 1e9 + 1e6 * columns["u"])
    )
    assert second.report.log_likelihood == pytest.approx(first.report.log_likelihood, abs=1e-5)
    slopes = [np.array(one.model.document()["emission"]["slopes"]) for one in (first, second)]
    assert_allclose(slopes[0], 1e6 * slopes[1], atol=1e-3)


@pytest.mark.parametrize("covariance", ["diagonal", "full"])
@pytest.mark.parametrize("tied", [False, True])
def test_a_labelled_regression_is_least_squares(covariance, tied):
    random = np.random.default_rng(0)
    labels, u, day = (
        np.arange(200) // 120,
        random.normal(size=200),
        random.choice(["a", "b", "c"], 200),
    )
    y = (
        random.normal(size=(200, 2)) @ [[1, 0.5], [0, 1]]
        + (1e6 * u + labels * (day == "b"))[:, None]
    )
    frame = pd.DataFrame({"p": y[:, 0], "q": y[:, 1], "u": u, "day": day})
    asked = {"type": "gaussian", "covariates": ["u", "day"], "covariance": covariance, "tied": tied}
    found = fit(asked, frame, labels)
    emission = found.model.document()["emission"]
    assert emission["covariates"] == ["u", "day=a", "day=b", "day=c"]
    design = np.column_stack([np.ones(200), u - u.mean(), day == "b", day == "c"])
    fits = np.array([np.linalg.lstsq(design[labels == j], y[labels == j])[0] for j in (0, 1)])
    assert_allclose(emission["means"], fits[:, 0], atol=1e-7)
    assert_allclose(emission["slopes"], np.insert(fits[:, 1:], 1, 0, axis=1).mT, atol=1e-7)
    rest = y - np.einsum("tp,tpn->tn", design, fits[labels])
    expected = np.array([np.cov(rest[(labels == j) | tied].T, ddof=0) for j in (0, 1)])
    full = covariance == "full"
    spreads = emission["covariances" if full else "variances"]
    assert_allclose(spreads, expected if full else expected.diagonal(0, 1, 2), rtol=1e-7)
    assert found.report.n_parameters == 3 + 16 + (2 + full) * (2 - tied)


def test_a_markov_emission_is_its_table_of_pairs():
    text = "".join(np.random.default_rng(0).choice(list("ACGT"), 500))
    asked = {"type": "categorical", "covariates": ["base[-1]"]}
    found = fit(asked, text, [0] * 500, pseudocount=0)
    pairs = pd.crosstab(list(text[:-1]), [list(text[1:])]).to_numpy()
    expected = (pairs * np.log(pairs / pairs.sum(axis=1, keepdims=True))).sum()
    assert found.report.log_likelihood == pytest.approx(expected)
    assert (found.report.n_parameters, found.report.scored_steps) == (12, [499])


def test_a_fit_goes_on_from_a_model_with_parts_and_covariates():
    random = np.random.default_rng(5)
    parts = [truth("gamma", True, True), tables.random_part("categorical", ["c"], 2, random)]
    start = CHAIN | {"emission": {"type": "independent", "parts": parts}}
    start |= {"transition_covariates": ["u"], "transition_slopes": np.zeros((2, 2, 1))}
    columns = {"u": random.normal(size=500)}
    observations = decoders.sample(decoders.load(start), 500, seed=0, columns=columns).observations
    before = decoders.decode(decoders.load(start), observations, include=["log_likelihood"])
    found = fit({"type": "independent"}, observations, start=start, pseudocount=0)
    assert 0 < found.report.log_likelihood - before.log_likelihood < 20
    assert np.any(found.model.document()["transition_slopes"])


@pytest.mark.parametrize("family", ["gamma", "lognormal", "student_t", "beta", "von_mises"])
def test_a_repeated_value_does_not_win_by_collapsing(family):
    emission = truth(family, False, False)
    path, x = drawn(emission, 400)
    x[::9] = x[0]
    found = fit({"type": family}, x, n_states=2)
    assert not found.report.collapsed_states
    assert abs((decoders.decode(found.model, x).path == path).mean() - 0.5) > 0.35


@pytest.mark.parametrize("family", list(TRUTH)[:-1])
@pytest.mark.parametrize(
    "values", [[1], [1] * 9, [None, None], [0, 0, 0], [0, 1, None, 1]], ids=str
)
def test_hardly_any_data_still_gives_a_model(family, values):
    values = [x and x / 2 for x in values] if family == "beta" else values
    found = fit({"type": family}, values, n_states=2 if len(values) > 3 else 1)
    assert np.isfinite(decoders.decode(found.model, values).score)


COLUMNS = {"x": [1.0, 2.0, 4.0, 3.0, 9.0, 2.0], "u": [1, 0, 2, 5, 3, 3], "v": [0, 1, 1, 0, 7, 2]}
COLUMNS |= {"w": [1, 2, 4, 5, 17, 7], "one": [0.1] * 6, "day": list("ababab")}


@pytest.mark.parametrize(
    ("emission", "pointer", "words"),
    [
        ({"covariates": ["u", "v", "w"]}, "/emission/covariates", "'w' is collinear with 'u', 'v'"),
        ({"covariates": ["one"]}, "/emission/covariates", "'one'.* constant"),
        ({"covariates": ["u[-6]"]}, "/emission/covariates", "too few"),
        ({"covariates": ["x"]}, "/emission/covariates/0", "itself"),
        ({"covariates": ["day=c"]}, "/emission/covariates/0", "no level 'c'"),
        ({"covariates": ["dya"]}, "/sequences/0/observations", "did you mean 'day'"),
        ({"features": ["u", "day"]}, "/sequences/0/observations/columns/day/0", "column 'day'"),
        ({"type": "beta", "covariates": ["u"]}, "/emission/covariates", "no use"),
        (
            {"type": "von_mises", "features": ["w"]},
            "/sequences/0/observations/columns/w/4",
            "degrees",
        ),
        ({"tied": True}, "/emission/tied", "no use"),
        ({"type": "independent", "features": None}, "/emission/parts", "Add 'parts'"),
    ],
)
def test_a_faulty_request_is_refused_by_place(emission, pointer, words):
    with pytest.raises(decoders.StatepathError, match=words) as refusal:
        fit({"type": "gamma", "features": ["x"]} | emission, {"columns": COLUMNS}, n_states=1)
    assert refusal.value.pointer == pointer


def test_keyed_steps_are_a_table_too():
    steps = pd.DataFrame(COLUMNS).to_dict("records")
    asked = {"type": "gamma", "features": ["x"], "covariates": ["day"]}
    digests = {fit(asked, one, n_states=1).model.digest for one in (steps, {"columns": COLUMNS})}
    assert len(digests) == 1
