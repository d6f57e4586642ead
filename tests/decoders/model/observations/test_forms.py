"""Each form of observations is read as its plain one, or refused with the step and the place."""

import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import decoders
from decoders.common.arrays import pack
from decoders.errors import InvalidObservation
from decoders.model.observations.names import Vocabulary
from tests.support.laws import model_of, scores

NAN, INF = math.nan, math.inf
EVEN = [[0.25] * 4]
PAIR = {"features": ["a", "b"]}
EMISSIONS = {
    "indices": {"type": "categorical", "probabilities": EVEN},
    "dna": {
        "type": "categorical",
        "symbols": list("ACGT"),
        "missing_symbols": ["N"],
        "probabilities": EVEN,
    },
    "cased": {"type": "categorical", "symbols": list("aAb😀"), "probabilities": EVEN},
    "die": {"type": "categorical", "symbols": ["4", "3", "2", "1"], "probabilities": EVEN},
    "codes": {"type": "categorical", "symbols": ["-7", "x", "90210", "0"], "probabilities": EVEN},
    "one": {"type": "gaussian", "means": [0], "variances": [1]},
    "pair": {"type": "gaussian", "means": [[0, 0]], "variances": [[1, 1]], **PAIR},
    "counts": {"type": "poisson", "rates": [[1, 1]], **PAIR},
    "switches": {"type": "bernoulli", "probabilities": [[0.5, 0.5]], **PAIR},
    "linear": {"type": "linear", "weights": [[1, 2]], **PAIR},
    "keys": {"type": "linear", "weights": [{"a": 1}]},
}
MODELS = {name: model_of(emission) for name, emission in EMISSIONS.items()}
MODELS["logits"] = model_of({"type": "log_scores"}, states=["a", "b"])
MODELS["logit"] = model_of({"type": "log_scores"}, states=["a"])
MODELS["posteriors"] = model_of({"type": "probabilities"}, states=["a", "b"])
TABLE = np.array([[1.0, 2], [3, 4]])


class Tensor:
    def __array__(self, dtype=None, copy=None):
        return TABLE.astype(np.float32)


@pytest.mark.parametrize(
    ("name", "observations", "expected"),
    [
        ("indices", [3, 0, None], [3, 0, 4]),
        ("indices", (1.0, np.int8(2)), [1, 2]),
        ("indices", range(3), [0, 1, 2]),
        ("indices", np.array([[3], [1]], ">u8"), [3, 1]),
        ("indices", np.arange(4, dtype=np.uint8)[::-2], [3, 1]),
        ("indices", np.ma.array([1, 99], mask=[0, 1]), [1, 4]),
        ("indices", pack(np.array([2, 1], np.float16)), [2, 1]),
        ("dna", ["G", 3, "N", None], [2, 3, 4, 4]),
        ("dna", "acNGtn", [0, 1, 4, 2, 3, 4]),
        ("dna", np.array(["T", "A"]), [3, 0]),
        ("dna", np.array([b"T", b"A"]), [3, 0]),
        ("dna", pl.Series(["T", None]), [3, 4]),
        ("dna", pl.DataFrame({"base": ["T", "C"]}), [3, 1]),
        ("cased", "Aa😀", [1, 0, 3]),
        ("die", [1, "1", 4], [3, 3, 0]),
        ("die", np.array([1, 2]), [3, 2]),
        ("die", "4123", [0, 3, 2, 1]),
        ("codes", np.array([90210, -7, 0]), [2, 0, 3]),
        ("one", [1, None, NAN], [[1], [NAN], [NAN]]),
        ("one", [None, 1, [2], {"0": 3}, [None]], [[NAN], [1], [2], [3], [NAN]]),
        ("one", np.array([1, 2], np.int16), [[1], [2]]),
        ("pair", [[1, None], None, (3, 4)], [[1, NAN], [NAN, NAN], [3, 4]]),
        ("pair", [{"b": 2, "a": 1}, {"b": 4}, {}], [[1, 2], [NAN, 4], [NAN, NAN]]),
        ("pair", list(TABLE), TABLE),
        ("pair", np.asfortranarray(TABLE), TABLE),
        ("pair", TABLE.astype(">f4"), TABLE),
        ("pair", TABLE.astype(object), TABLE),
        ("pair", Tensor(), TABLE),
        ("pair", pack(TABLE), TABLE),
        ("pair", np.ma.masked_equal(TABLE, 2), [[1, NAN], [3, 4]]),
        ("pair", pl.DataFrame({"year": [8, 9], "b": [2, None], "a": [1, 3]}), [[1, 2], [3, NAN]]),
        ("pair", np.array([(2, 1), (4, 3)], [("b", int), ("a", float)]), TABLE),
        ("switches", [["b"], [], None, ["a", "a"]], [[0, 1], [0, 0], [NAN, NAN], [1, 0]]),
        ("switches", [[True, 0], {"b": True}, {"a": None}], [[1, 0], [0, 1], [NAN, 0]]),
        ("switches", [["a"], [None, 1]], [[1, 0], [NAN, 1]]),
        ("switches", np.eye(2, dtype=bool), np.eye(2)),
        ("logits", [[1, None], None, [-INF, 2]], [[1, -INF], [0, 0], [-INF, 2]]),
        ("logits", [{"b": 1}], [[-INF, 1]]),
        ("logits", pl.DataFrame({"b": [2, 4], "a": [1, 3]}), TABLE),
        ("logit", [1, None, [None]], [[1], [0], [-INF]]),
    ],
)
def test_a_form_is_read_as_the_plain_one(name, observations, expected):
    data = MODELS[name].emission.read(observations, False)
    assert_array_equal(data, expected)
    assert data.flags.c_contiguous
    assert data.dtype == (np.int64 if data.ndim == 1 else np.float64)


@pytest.mark.parametrize(
    ("name", "observations", "pointer", "words"),
    [
        ("indices", [0, 4], "/1", "from 0 to 3"),
        ("indices", np.array([0, 0, -1]), "/2", "-1 is no index"),
        ("indices", np.array([2**64 - 1], np.uint64), "/0", "no index"),
        ("indices", [0, 10**400], "/1", "huge"),
        ("indices", [0, True], "/1", "not true"),
        ("indices", np.array([True]), "/0", "not true"),
        ("indices", [0, 0.5], "/1", "not 0.5"),
        ("indices", np.array([0, NAN]), "/1", "not nan"),
        ("indices", "01", "", "Give a list"),
        ("indices", np.array(3), "", "Give a list"),
        ("dna", ["A", "a"], "/1", "did you mean 'A'"),
        ("dna", ["A", ["C"]], "/1", "not a list of 1"),
        ("dna", "ACGT\ud800", "/4", "no symbol"),
        ("cased", "aB", "/1", "no symbol 'B'"),
        ("die", np.array([1, 0]), "/1", "no symbol 0"),
        ("die", [1, -(2**63)], "/1", "no symbol"),
        ("codes", [0, 1], "/1", "no symbol 1"),
        ("one", [1, True], "/1", "not true"),
        ("one", [1, "2"], "/1", "not '2'"),
        ("one", np.array([1, INF]), "/1", "not inf"),
        ("one", np.array([1], "datetime64[ns]"), "", "datetime64"),
        ("one", np.array([1j]), "", "complex"),
        ("one", None, "", "not null"),
        ("pair", [1, 2], "/0", "a list of 2"),
        ("pair", [[1, 2]] * 99 + [[1]], "/99", "not a list of 1"),
        ("pair", [None, [1, -INF]], "/1/1", "not -inf"),
        ("pair", [[1, [2]]], "/0/1", "not a list of 1"),
        ("pair", [{"a": 1}, {"B": 1}], "/1/B", "did you mean 'b'"),
        ("pair", [{"a": "1"}], "/0/a", "not '1'"),
        ("pair", [{"a": [1]}, {"a": 1}], "/0/a", "not a list of 1"),
        ("pair", [["a"]], "/0", "a list of 2"),
        ("pair", pl.DataFrame({"B": [1], "a": [2]}), "", "no column 'b'"),
        ("pair", pl.LazyFrame({"b": [1], "a": [2]}), "", "LazyFrame"),
        ("counts", [[1, 2], [1, 2.5]], "/1/1", "count"),
        ("counts", np.array([[-1, 2]]), "/0/0", "count"),
        ("switches", [[0, 2]], "/0/1", "not 2"),
        ("switches", [["a"], ["b", "c"]], "/1/1", "no feature 'c'"),
        ("switches", [["a", 1]], "/0/1", "Give a name"),
        ("switches", [["a"], "b"], "/1", "names that are on"),
        ("linear", [[1, None]], "/0/1", "not null"),
        ("linear", [["a"], {"c": NAN}], "/1/c", "not nan"),
        ("keys", [["a"], [1]], "/1", "'features'"),
        ("logits", np.array([[0, 0], [NAN, 0]]), "/1/0", "not nan"),
        ("logits", [[0, INF]], "/0/1", "not inf"),
        ("posteriors", [[0.5, -0.1]], "/0/1", "from 0"),
        ("posteriors", [[None, 1]], "/0/0", "not null"),
    ],
)
def test_a_fault_is_refused_with_its_step_and_place(name, observations, pointer, words):
    with pytest.raises(InvalidObservation, match=words) as refusal:
        MODELS[name].emission.read(observations, False)
    assert refusal.value.pointer == "/observations" + pointer
    assert refusal.value.step == (int(pointer.split("/")[1]) if pointer else None)


def test_unknown_names_may_be_read_as_missing():
    assert_array_equal(MODELS["dna"].emission.read(["A", "?", 9], True), [0, 4, 4])
    assert_array_equal(MODELS["dna"].emission.read("A?", True), [0, 4])
    assert_array_equal(
        MODELS["switches"].emission.read([["c", "b"], {"c": 1}], True), [[0, 1], [0, 0]]
    )
    with pytest.raises(InvalidObservation):
        MODELS["pair"].emission.read([{"c": 1}], True)


@pytest.mark.parametrize("name", MODELS)
def test_empty_sequences_and_empty_rows(name):
    model = MODELS[name]
    for empty in ([], np.empty(0), np.empty((0, 2), int)):
        assert scores(model, empty).shape == (0, model.n_states)
    for shape in ([10**12, 0], [10**12, 1, 0], [1, 10**12, 0], [1, 2, 10**12, 0]):
        with pytest.raises(InvalidObservation):
            model.emission.read({"dtype": "float32", "shape": shape, "base64": ""}, False)


KEYS = st.sampled_from(["a", "b", "A", "0", "1", "", "\0"])
LEAVES = st.none() | st.booleans() | st.integers(-1, 4) | st.floats() | KEYS
VALUES = st.recursive(
    LEAVES, lambda v: st.lists(v, max_size=2) | st.dictionaries(KEYS, v), max_leaves=4
)


@given(st.lists(VALUES, max_size=4), st.booleans())
def test_any_json_is_read_as_its_steps_are_one_by_one(steps, lenient):
    for model in MODELS.values():
        alone = []
        for step in steps:
            try:
                alone.extend(scores(model, [step], lenient))
            except InvalidObservation:
                with pytest.raises(InvalidObservation) as refusal:
                    scores(model, steps, lenient)
                assert refusal.value.step == len(alone)
                break
        else:
            assert_array_equal(
                scores(model, steps, lenient), np.reshape(alone, (-1, model.n_states))
            )
            assert (np.array(alone) < INF).all()


NAMES = st.text(st.sampled_from("ab\1é😀\ud800"), max_size=18) | st.text("a\0", max_size=2)


@given(st.lists(NAMES, min_size=1, unique=True), st.lists(NAMES))
def test_a_vocabulary_finds_what_a_dict_does(known, others):
    positions = {name: index for index, name in enumerate(known)}
    names = (known + others + [name + "a" for name in known] + [name[:-1] for name in known]) * 9
    assert Vocabulary(positions).find(names).tolist() == [positions.get(n, -1) for n in names]


def test_a_row_of_text_is_not_taken_for_the_indices_that_are_on():
    emission = {"type": "bernoulli", "probabilities": [[0.9, 0.1]]}
    model = decoders.load({"kind": "hmm", "transitions": [[1]], "emission": emission})
    with pytest.raises(decoders.InvalidObservation, match="not '1'") as raised:
        decoders.decode(model, [[0, 1], ["1", "0"]])
    assert raised.value.pointer == "/observations/1/0"
