"""Models with parts, covariates and lags, against enumeration with SciPy's densities."""

from itertools import pairwise

import numpy as np
import orjson
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import decoders
from decoders.common.arrays import pack
from tests.support import tables
from tests.support.laws import model_of, scores
from tests.support.oracle import Oracle, close
from tests.support.streams import forged, joined

KINDS = ["hmm", "hsmm", "crf", "semi_crf"]
PARTS = ["step_scores", "log_likelihood", "marginals", "filtered"]
PREDICTIONS = ["step_log_likelihoods", "predicted", "residuals"]
seeds = st.integers(0, 2**32).map(np.random.default_rng)


def plain(value):
    return orjson.loads(orjson.dumps(value, lambda array: array.tolist()))


def oracle_of(document, columns):
    """The same chain, given SciPy's scores and matrices."""
    model = {name: value for name, value in document.items() if not name.startswith("transition_")}
    request = {"model": model | {"emission": {"type": "log_scores"}}}
    request["observations"] = tables.log_scores(document["emission"], columns)
    if "transition_slopes" in document and len(request["observations"]) > 1:
        request["step_transitions"] = tables.step_transitions(document, columns)
    return Oracle(plain(request))


def keyed(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def cut(columns, first, stop):
    return {"columns": {name: column[first:stop] for name, column in columns.items()}}


@settings(max_examples=20)
@pytest.mark.parametrize("kind", KINDS)
@given(seeds, st.integers(1, 5))
def test_every_algorithm_agrees_with_enumeration(kind, random, steps):
    document = tables.random_table_model(kind, 2, random)
    columns = tables.random_columns(document, steps, random)
    model, oracle = decoders.load(plain(document)), oracle_of(document, columns)
    for algorithm in ("viterbi", "brute_force", "posterior_viterbi"):
        result = decoders.decode(model, {"columns": columns}, algorithm=algorithm, include=PARTS)
        assert result.score == close(oracle.candidate(result.path).score)
        assert algorithm == "posterior_viterbi" or result.score == close(oracle.best.score)
        assert result.log_likelihood == close(oracle.log_likelihood)
        assert_allclose(result.marginals, oracle.marginals, atol=1e-9)
        assert_allclose(result.filtered, oracle.filtered, atol=1e-9)
    assert decoders.decode(model, keyed(columns), include=[]).score == close(oracle.best.score)
    if not model.semi_markov:
        ranked = decoders.decode(model, {"columns": columns}, n_best=2).alternatives
        assert [one.score for one in ranked] == close([one.score for one in oracle.ranked[:2]])
        for algorithm in ("posterior", "longest_path"):
            result = decoders.decode(model, {"columns": columns}, algorithm=algorithm)
            assert result.score == close(oracle.candidate(result.path).score)
    if kind in ("hmm", "hsmm"):
        found = decoders.decode(model, {"columns": columns}, include=PREDICTIONS[:1])
        totals = [special.logsumexp([one.score for one in some]) for some in oracle.prefixes]
        assert found.step_log_likelihoods.cumsum() == close(totals)


@settings(max_examples=12)
@pytest.mark.parametrize("kind", KINDS)
@given(seeds, st.lists(st.integers(0, 9), min_size=2, max_size=5))
def test_a_batch_equals_its_single_requests(kind, random, lengths):
    document = tables.random_table_model(kind, 3, random)
    model = decoders.load(document)
    sequences = [tables.random_columns(document, steps, random) for steps in lengths]
    include = PARTS + PREDICTIONS * (kind in ("hmm", "hsmm") and model.emission.predicts)
    singles = [decoders.decode(model, {"columns": one}, include=include) for one in sequences]
    for form in (
        keyed,
        lambda one: {"columns": one},
        lambda one: {"observations": {"columns": one}},
    ):
        results = decoders.decode_batch(model, list(map(form, sequences)), include=include)
        for result, single in zip(results, singles, strict=True):
            assert_array_equal(result.path, single.path)
            assert result.missing_covariates == single.missing_covariates
            for part in include:
                assert_allclose(getattr(result, part), getattr(single, part), rtol=1e-9, atol=1e-9)


@settings(max_examples=15)
@pytest.mark.parametrize("kind", KINDS)
@given(seeds, st.lists(st.integers(0, 14), max_size=8).map(sorted))
def test_a_stream_cut_anywhere_equals_the_whole(kind, random, cuts):
    document = tables.random_table_model(kind, 3, random)
    model, columns = decoders.load(document), tables.random_columns(document, 14, random)
    results, cursor = [], None
    for n, span in enumerate(pairwise([0, *cuts, 14])):
        piece = cut(columns, *span)
        results.append(decoders.decode_stream(model, piece, cursor=cursor, final=n == len(cuts)))
        cursor = results[-1].cursor
    assert joined(results) == decoders.decode(model, {"columns": columns}).path.tolist()


@settings(max_examples=15)
@pytest.mark.parametrize("kind", KINDS)
@given(seeds, st.sampled_from([0, 1, 7]))
def test_a_sample_survives_json_and_decodes(kind, random, steps):
    document = tables.random_table_model(kind, 2, random)
    model, read = decoders.load(document), tables.random_columns(document, steps, random)
    columns = {name: read[name] for name in ("u", "day") if name in read}
    parts = document["emission"].get("parts", [document["emission"]])
    for name in ["total", "total_2", "total_3"][: sum(p["type"] == "multinomial" for p in parts)]:
        columns[name] = [5] * steps
    fed_back = any(name.startswith("x") for name in document.get("transition_covariates", []))
    if kind == "crf" and fed_back and steps:
        with pytest.raises(decoders.Unsupported):
            decoders.sample(model, steps, columns=columns or None)
        return
    path, observations = decoders.sample(model, steps, seed=0, columns=columns or None)
    allowed = {str(t): [int(state)] for t, state in enumerate(path)}
    assert_array_equal(
        decoders.decode(model, plain(observations), allowed_states=allowed).path, path
    )


AR = {"type": "gaussian", "features": ["x"], "means": [[0], [1]], "variances": [[1], [2]]}
AR |= {"covariates": ["x[-1]", "x[-3]"], "slopes": np.array([[[0.5, 0.2]], [[-0.4, 0.1]]])}
STICKY = {"kind": "hmm", "transitions": np.array([[0.9, 0.1], [0.2, 0.8]])}
WATER = {"transition_covariates": ["u"], "transition_slopes": np.array([[[0], [1.5]], [[-1], [0]]])}


def test_lags_reach_across_the_blocks_and_slices_of_a_long_sequence():
    x = np.random.default_rng(0).normal(size=70_000)
    model = model_of(AR, kind="hmm", transitions=[[0.5, 0.5]] * 2)
    expected = (special.logsumexp(tables.log_scores(AR, {"x": x}), axis=1) - np.log(2)).sum()
    for form in (x, x.tolist(), pack(x), {"columns": {"x": pack(x)}}):
        found = decoders.decode(model, form, include=["log_likelihood"]).log_likelihood
        assert found == pytest.approx(expected, rel=1e-11)


def test_a_forged_history_is_harmless():
    model, random = model_of(AR, **STICKY), np.random.default_rng(0)
    cursor = decoders.decode_stream(model, [1.0, 2.0, 3.0, 4.0]).cursor
    outcomes = set()
    for _ in range(200):
        try:
            result = decoders.decode_stream(model, [1.0, 2.0], cursor=forged(cursor, random))
            outcomes.add(len(result.settled) + len(result.tentative) >= 2)
        except (decoders.InvalidRequest, decoders.NoPath):
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


def test_a_markov_emission_reads_a_string():
    random = np.random.default_rng(0)
    part = tables.random_part("categorical", ["x"], 2, random, [f"x[-1]={s}" for s in "abc"])
    model, text = model_of(part | {"missing_symbols": ["n"]}), "abcnacb"
    expected = tables.log_scores(part, {"x": [None if s == "n" else s for s in text]})
    for form in (text, text.upper(), list(text), [{"x": s} for s in text], pd.Series(list(text))):
        assert_allclose(scores(model, form), expected)


def test_a_long_sequence_of_symbols_and_levels_is_looked_up():
    random = np.random.default_rng(0)
    names = [*(f"x[-{lag}]={s}" for lag in (1, 2) for s in "abc"), "day=Mon", "day=Tue"]
    part = tables.random_part("categorical", ["x"], 2, random, names)
    columns = tables.random_columns({"emission": part}, 2100, random)
    model = model_of(part)
    table, rows = model.emission.score(model.emission.read({"columns": columns}, False))
    assert len(table) == 4 * 4 * 3 * 4
    assert_allclose(table[rows], tables.log_scores(part, columns), atol=1e-15)


def test_a_vector_autoregression_marginalises_missing_features():
    covariances, slopes = [[[2, 1], [1, 3]]], [[[0.5], [-1]]]
    emission = {"type": "gaussian", "features": ["a", "b"], "means": [[1, 2]]}
    emission |= {"covariances": covariances}
    model = model_of(emission | {"covariates": ["u"], "slopes": slopes})
    found = scores(
        model, {"columns": {"a": [0, None, 4, 1], "b": [1, 5, 2, None], "u": [2, 3, None, 4]}}
    )
    assert_allclose(found, scores(model_of(emission), [[-1, 3], [None, 8], None, [-1, None]]))


def test_data_frames_with_gaps_of_every_sort():
    random = np.random.default_rng(0)
    parts = [
        tables.random_part("poisson", ["n"], 2, random, ["day=Mon", "day=Tue", "flag"]),
        tables.random_part("categorical", ["c"], 2, random),
    ]
    emission = {"type": "independent", "parts": parts}
    columns = {"n": [1, None, 3, 4, 5], "day": ["Mon", "Tue", None, "Tue", "Mon"]}
    columns |= {"flag": [True, False, True, None, False], "c": ["a", "b", "c", "a", None]}
    expected, frame = tables.log_scores(emission, columns), pd.DataFrame(columns | {"note": "x"})
    categories = frame.astype({"day": "category", "c": "category"})
    for form in (frame, frame.convert_dtypes(), categories, pl.DataFrame(columns)):
        assert_allclose(scores(model_of(emission), form), expected)


@pytest.mark.parametrize("dtype", [None, "string", "category"])
def test_a_gap_in_a_series_of_symbols_is_missing(dtype):
    model = model_of({"type": "categorical", "symbols": ["a", "b"], "probabilities": [[0.2, 0.8]]})
    found = scores(model, pd.Series(["a", None, "b"], dtype=dtype))
    assert_allclose(found[:, 0], np.log([0.2, 1, 0.8]))


def test_parts_treat_what_a_keyed_step_leaves_out_as_they_do_alone():
    parts = [
        {"type": "bernoulli", "features": ["door"], "probabilities": [0.25]},
        {"type": "poisson", "features": ["n"], "rates": [2]},
    ]
    found = scores(model_of({"type": "independent", "parts": parts}), [{"n": 0}, {}, None])
    assert_allclose(found[:, 0], [np.log(0.75) - 2, np.log(0.75), 0])


def test_scores_from_elsewhere_go_with_transition_covariates():
    document = {"kind": "crf", "states": ["a", "b"], "transitions": np.zeros((2, 2))} | WATER
    model = decoders.load(document | {"emission": {"type": "log_scores"}})
    steps = [{"a": 0}, None, {"a": 1, "b": 0, "u": 2}]
    result = decoders.decode(model, steps)
    assert (result.path.tolist(), result.score, result.missing_covariates) == ([0, 0, 1], 3, 1)


def test_rows_that_share_their_sum_with_final_keep_it():
    chain = {"kind": "hmm", "transitions": [[0.5, 0.3], [0.1, 0.8]], "final": [0.2, 0.1]}
    emission = {"type": "poisson", "features": ["n"], "rates": [1, 4]}
    columns = {"columns": {"n": [0, 5, 2], "u": [0, 0, 0]}}
    moved, still = (
        decoders.decode(model_of(emission, **chain, **more), columns, include=["log_likelihood"])
        for more in (WATER, {})
    )
    assert moved.log_likelihood == close(still.log_likelihood)


@pytest.mark.parametrize("ending", [{}, {"final": [0, 1]}])
def test_sampled_moves_follow_their_covariates(ending):
    model = model_of(
        {"type": "poisson", "features": ["n"], "rates": [1, 4]}, **STICKY | WATER | ending
    )
    u = np.tile([-1.0, 1.0], 10_000)
    path = decoders.sample(model, len(u), seed=0, columns={"u": u}).path
    matrices = tables.step_transitions(STICKY | WATER, {"u": u[:3]})  # into u = 1, then u = -1
    for parity, matrix in enumerate(matrices):
        counts = np.bincount((2 * path[:-1] + path[1:])[parity::2]).reshape(2, 2)
        assert_allclose(counts / counts.sum(axis=1, keepdims=True), matrix, atol=0.025)
    assert path[-1] == 1 or not ending


def test_a_sampled_feature_steers_the_next_move():
    slopes = {"transition_covariates": ["x[-1]"], "transition_slopes": [[[0], [1e9]]] * 2}
    emission = {"type": "gaussian", "features": ["x"], "means": [0, 0], "variances": [1, 1]}
    path, observations = decoders.sample(model_of(emission, **STICKY | slopes), 200, seed=0)
    assert_array_equal(path[1:], observations["columns"]["x"][:-1] > 0)


def test_only_the_first_step_of_a_forecast_has_its_lag():
    result = decoders.decode(model_of(AR, **STICKY), [1, 2, 3, None, None], include=["predicted"])
    assert np.isnan(result.predicted[:, 0]).tolist() == [True, True, True, False, True]
    emission = {"type": "poisson", "features": ["x"], "rates": [1, 4]}
    model = model_of(emission, **STICKY | WATER | {"transition_covariates": ["x[-1]"]})
    result = decoders.decode(model, [1, 2, None, None], include=["predicted"])
    assert np.isnan(result.predicted[:, 0]).tolist() == [False, False, False, True]


GAMMA = {"type": "gamma", "features": ["x"], "shapes": [1, 2], "scales": [1, 2]}
LETTERS = {
    "type": "categorical",
    "features": ["c"],
    "symbols": ["a", "b"],
    "probabilities": np.eye(2),
}


def on(part, *names):
    size = len(part.get("symbols", [0]))
    return part | {"covariates": list(names), "slopes": np.zeros((2, size, len(names)))}


def both(*parts):
    return {"emission": {"type": "independent", "parts": list(parts)}}


@pytest.mark.parametrize(
    ("fields", "pointer", "words"),
    [
        ({"emission": GAMMA | {"covariates": ["u"]}}, "/emission/slopes", "go together"),
        ({"emission": GAMMA | {"slopes": [1, 2]}}, "/emission/covariates", "go together"),
        ({"emission": on(GAMMA, "u") | {"centres": [1, 2]}}, "/emission/centres", "one for each"),
        ({"emission": on(GAMMA, "u") | {"features": None}}, "/emission/features", "by name"),
        ({"emission": on(GAMMA, "x")}, "/emission/covariates/0", r"x\[-1\]"),
        ({"emission": on(GAMMA, "u", "u")}, "/emission/covariates/1", "twice"),
        ({"emission": on(GAMMA, "u[-10001]")}, "/emission/covariates/0", "at most"),
        ({"emission": on(GAMMA, "x[-1]=3")}, "/emission/covariates/0", "no levels"),
        ({"emission": on(GAMMA, "u=a", "u")}, "/emission/covariates/1", "holds text"),
        ({"emission": on(LETTERS, "c[-1]=z")}, "/emission/covariates/0", "no symbol 'z'"),
        (both(GAMMA, GAMMA), "/emission/parts/1/features/0", "twice"),
        (both(GAMMA, LETTERS | {"features": None}), "/emission/parts/1/features", "names the"),
        (
            both(GAMMA, LETTERS | {"features": ["c", "d"]}),
            "/emission/parts/1/features",
            "one column",
        ),
        (both(GAMMA | {"shapes": [1, 0]}), "/emission/parts/0/shapes/1", "positive"),
        (both({"type": "linear"}), "/emission/parts/0/type", "no type"),
        (both(on(GAMMA, "c=a"), on(LETTERS, "x")), "/emission/parts/0/covariates", "on itself"),
        (
            {"emission": GAMMA} | WATER | {"transition_covariates": ["x"]},
            "/transition_covariates/0",
            "after the move",
        ),
        ({"emission": GAMMA | {"features": None}} | WATER, "/emission", "by name"),
        ({"emission": GAMMA, "second_order": {}} | WATER, "/transition_covariates", "first-order"),
    ],
)
def test_a_faulty_document_is_refused_by_place(fields, pointer, words):
    with pytest.raises(decoders.InvalidModel, match=words) as refusal:
        decoders.load(STICKY | fields)
    assert refusal.value.pointer == pointer


@pytest.mark.parametrize(
    ("observations", "pointer", "words"),
    [
        ({"columns": {"x": [1]}}, "", "no column 'day'"),
        ({"columns": {"x": [1], "day": ["Mon", "Tue"]}}, "/columns/x", "2 values"),
        ({"columns": {"x": 1, "day": ["Mon"]}}, "/columns/x", "a list"),
        ({"columns": []}, "/columns", "an object"),
        ({"columns": {"x": [1]}, "rows": 1}, "/rows", "only 'columns'"),
        ({"columns": {"x": [1, 2], "day": ["Mon", "Wed"]}}, "/columns/day/1", "no level 'Wed'"),
        ({"columns": {"x": [1, 2], "day": ["Mon", 1]}}, "/columns/day/1", "no level 1"),
        ([{"x": 1}, {"x": -1}], "/1/x", "above 0"),
        ([{"x": 1}, {"dya": "Mon"}], "/1/dya", "did you mean 'day'"),
        ([None, [1, "Mon"]], "/1", "by name"),
        (np.ones((3, 2)), "/0", "by name"),
    ],
)
def test_a_faulty_table_is_refused_by_place(observations, pointer, words):
    with pytest.raises(decoders.InvalidObservation, match=words) as refusal:
        decoders.decode(model_of(on(GAMMA, "day=Mon", "day=Tue")), observations)
    assert refusal.value.pointer == "/observations" + pointer


@pytest.mark.parametrize(
    ("columns", "pointer"),
    [
        (None, "/columns"),
        ({"u": [1]}, "/columns"),
        ({"v": [1, 2]}, "/columns"),
        ({"u": [1, "a"]}, "/columns/u/1"),
    ],
)
def test_a_sample_needs_what_it_cannot_draw(columns, pointer):
    with pytest.raises(decoders.InvalidRequest) as refusal:
        decoders.sample(model_of(on(GAMMA, "u"), **STICKY), 2, columns=columns)
    assert refusal.value.pointer == pointer


def test_a_covariate_of_any_name_can_be_spelled_out():
    model = model_of(on(GAMMA, {"column": "a=b[-1]", "lag": 1}) | {"slopes": [1, 1]})
    found = scores(model, {"columns": {"x": [1, 2], "a=b[-1]": [np.log(2), 0]}})
    assert_allclose(found[1], scores(model_of(GAMMA), [1])[0] - np.log(2))


def test_over_http_a_sampled_table_decodes_as_it_is(client):
    model = plain(STICKY | both(on(GAMMA, "u", "x[-1]"), LETTERS) | WATER)
    for arrays in ("json", "packed"):
        request = {
            "model": model,
            "length": 5,
            "columns": {"u": [0, 1, None, 0, 1]},
            "arrays": arrays,
        }
        drawn = client.post("/sample", json=request).json()
        request = {"model": model, "observations": drawn["observations"], "arrays": arrays}
        answer = client.post("/decode", json=request | {"include": PREDICTIONS}).json()
        assert (answer["path"], answer["missing_covariates"]) == (drawn["path"], 1)
