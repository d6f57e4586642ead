"""The forms that a document may take, and the faults for which it is refused."""

import json
import math
import pickle

import numpy as np
import pytest

import decoders
from app.encoding.problems import problem
from decoders.common.arrays import pack

EMISSION = {"type": "categorical", "symbols": ["x", "y"], "probabilities": [[0.9, 0.1], [0.2, 0.8]]}
HMM = {
    "kind": "hmm",
    "states": ["A", "B"],
    "initial": [1, 0],
    "transitions": [[0.75, 0.25], [0, 1]],
    "emission": EMISSION,
}
CRF = {"kind": "crf", "states": ["A", "B"], "emission": {"type": "log_scores"}}
POISSON = {"type": "poisson", "rates": [1, 2], "max": 5}
SINGULAR = {"type": "gaussian", "means": [0, 1], "covariances": {"A": 1, "B": 0}}
SCORE = math.log(0.9 * 0.25 * 0.8 * 0.8)  # of A, B, B on x, y, y


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"initial": {"A": 1}},
        {"transitions": {"B": {"B": 1}, "A": [0.75, 0.25]}},
        {"transitions": [{"A": 0.75, "B": 0.25}, (0, 1)]},
        {"transitions": np.array([[0.75, 0], [0.25, 1]], np.float32).T},
        {"transitions": pack(np.array([[0.75, 0.25], [0, 1]], np.float16))},
        {"transitions": [np.array([0.75, 0.25]), [np.int8(0), np.float32(1)]]},
        {"states": None, "initial": {"0": 1}, "transitions": {0: {0: 0.75, 1: 0.25}, 1: {1: 1}}},
        {"states": ("base64", "dtype"), "initial": {"base64": 1, "dtype": 0}},
        {"normalize": True, "initial": [7, 0], "transitions": [[75, 25], [0, 3]]},
        {"format_version": 1, "description": "any text"},
        {"format_version": np.int64(1), "normalize": np.True_, "initial": [7, 0]},
    ],
)
def test_every_form_gives_the_same_model_and_survives_storage(change, tmp_path):
    model = decoders.load(HMM | change)
    model.save(tmp_path / "model.json")
    stored = decoders.load(tmp_path / "model.json")
    assert (stored.digest, stored.document()["format_version"]) == (model.digest, 1)
    for copy in (model, stored, pickle.loads(pickle.dumps(model))):
        result = decoders.decode(copy, ["x", "y", "y"])
        assert (result.path.tolist(), result.score) == ([0, 1, 1], pytest.approx(SCORE))


def test_a_model_does_not_change_with_the_callers_arrays():
    transitions = np.array([[0.0, 1.0], [0.0, 0.0]])
    model = decoders.load(CRF | {"transitions": transitions})
    transitions[:] = 9
    assert decoders.decode(model, np.zeros((2, 2))).score == 1
    assert model.document()["transitions"] == [[0, 1], [0, 0]]


def test_the_digest_ignores_the_order_of_keys_but_no_number():
    def digest(initial):
        return decoders.load(CRF | {"initial": initial}).digest

    assert digest({"A": 1, "B": 2}) == digest({"B": 2, "A": 1}) != digest({"A": 2, "B": 1})


def test_null_and_minus_infinity_forbid_alike(tmp_path):
    (tmp_path / "model.json").write_text(json.dumps(CRF | {"initial": [-math.inf, -5]}))
    for document in (tmp_path / "model.json", CRF | {"initial": [None, -5]}):
        assert decoders.decode(decoders.load(document), [[1e90, 0]]).score == -5


@pytest.mark.parametrize(
    ("row", "passes"),
    [
        ([0.33, 0.33, 0.33], True),
        (np.float32([0.33, 0.33, 0.33]), True),
        ([0.34, 0.34, 0.34], True),
        ([0.333, 0.333, 0.332], True),
        ([0.5, 0.499995, 0], True),
        ([0.3, 0.3, 0.3], False),
        ([0.333, 0.333, 0.33], False),
        ([0.98, 0.0002, 0], False),
        ([0.98, 0, 0], False),
        ([0, 0, 0], False),
    ],
)
def test_a_distribution_may_miss_one_only_by_its_rounding(row, passes):
    document = CRF | {"kind": "hmm", "states": None, "initial": row, "transitions": np.eye(3)}
    if passes:
        result = decoders.decode(decoders.load(document), [None])
        assert result.score == pytest.approx(math.log(max(row)))  # it is used as written
    else:
        with pytest.raises(decoders.InvalidModel, match="sums to"):
            decoders.load(document)


@pytest.mark.parametrize(
    ("document", "pointer", "words"),
    [
        (HMM | {"transition": 1}, "/transition", "did you mean 'transitions'"),
        (HMM | {"kind": "HMM"}, "/kind", "'hmm'"),
        (HMM | {"format_version": 2}, "/format_version", "at most 1, not 2"),
        (HMM | {"states": []}, "/states", "a list of 1 or more"),
        (HMM | {"kind": "hsmm", "duration": {"type": "table"}}, "/duration/probabilities", "Add"),
        (HMM | {"format_version": True}, "/format_version", "integer"),
        (HMM | {"states": ["A", "A"]}, "/states/1", "twice"),
        (HMM | {"states": {"A", "B"}}, "/states", "a set has none"),
        (HMM | {"emission": EMISSION | {"symbols": set("xy")}}, "/emission/symbols", "list"),
        (HMM | {"states": ["A", 2]}, "/states/1", "string"),
        (HMM | {"initial": [1, 0, 0]}, "/initial", "2 entries"),
        (HMM | {"initial": [True, False]}, "/initial/0", "not true"),
        (HMM | {"initial": ["1", 0]}, "/initial/0", "not '1'"),
        (HMM | {"initial": [1, None]}, "/initial/1", "null"),
        (HMM | {"initial": [1.5, -0.5]}, "/initial/1", "-0.5"),
        (HMM | {"initial": [10**400, 0]}, "/initial/0", "huge"),
        (HMM | {"initial": {"a": 1}}, "/initial/a", "did you mean 'A'"),
        (HMM | {"final": [2, 0]}, "/final/0", "0 to 1"),
        (HMM | {"transitions": None}, "/transitions", "Add"),
        (HMM | {"transitions": [[0.8, 0.2], [0.3, 0.6]]}, "/transitions/1", "'B' sums to 0.9"),
        (HMM | {"transitions": [[0.99, 0.02], [0.01, 0.98]]}, "/transitions", "transposed"),
        (HMM | {"transitions": {"B": {"B": 0.7}}}, "/transitions/B", "sums to 0.7"),
        (HMM | {"second_order": [{}, {"A": [1, 1]}]}, "/second_order/1/A", "sums to 2"),
        (HMM | {"emission": SINGULAR}, "/emission/covariances/B", "variances"),
        (HMM | {"transitions": [[1, 0], [1]]}, "/transitions/1", "2 entries"),
        (HMM | {"transitions": {"A": {"a/b": 1}}}, "/transitions/A/a~1b", "no state"),
        (HMM | {"emission": {"type": "gausian"}}, "/emission/type", "did you mean 'gaussian'"),
        (HMM | {"emission": {"type": "categorical"}}, "/emission/probabilities", "Add"),
        (HMM | {"emission": EMISSION | {"symbol": 1}}, "/emission/symbol", "'symbols'"),
        (HMM | {"duration": POISSON}, "/duration", "'hsmm'"),
        (HMM | {"censoring": "end"}, "/censoring", "'hsmm'"),
        (HMM | {"kind": "hsmm"}, "/duration", "Add"),
        (HMM | {"kind": "hsmm", "duration": POISSON | {"max": 0}}, "/duration/max", "1"),
        (HMM | {"kind": "hsmm", "duration": POISSON | {"rates": {"A": 1}}}, "/duration/rates", "B"),
        (HMM | {"kind": "hsmm", "duration": {"type": "table", "weights": []}}, "/duration", "prob"),
        (CRF | {"initial": [0, math.nan]}, "/initial/1", "not NaN"),
        (CRF | {"initial": [None, math.nan]}, "/initial/1", "NaN"),
        (CRF | {"initial": [math.inf, 0]}, "/initial/0", "inf"),
        (CRF | {"initial": pack(np.zeros(2)) | {"shape": [3]}}, "/initial", "24 bytes"),
        (CRF | {"initial": pack(np.zeros(2)) | {"dtype": "O"}}, "/initial/dtype", "dtype"),
        (CRF | {"states": None}, "/states", "no states"),
        (CRF | {"tag_scheme": "bio"}, "/states/0", "no tag"),
        (CRF | {"states": ["O", "I-X"], "tag_scheme": "bio"}, "/states/1", "iob1"),
        ([], "", "object"),
    ],
)
def test_a_fault_is_named_with_its_place(document, pointer, words):
    with pytest.raises(decoders.InvalidModel, match=words) as raised:
        decoders.load(document)
    assert raised.value.pointer == pointer


def ring(states, **changes):
    rows = {str(i): {str(i): 0.5, str((i + 1) % states): 0.5} for i in range(states)}
    return CRF | {"kind": "hmm", "states": None, "transitions": rows | changes}


@pytest.mark.parametrize(
    ("row", "pointer"),
    [({"7": 0.9}, "/7"), ({"7": -1}, "/7/7"), ({"x": 1}, "/7/x"), ({"7": [1]}, "/7/7")],
)
def test_a_list_of_arcs_is_checked_like_a_matrix(row, pointer):
    with pytest.raises(decoders.InvalidModel) as raised:
        decoders.load(ring(100, **{"7": row}))
    assert raised.value.pointer == "/transitions" + pointer


def test_a_list_of_arcs_is_normalised_like_a_matrix():
    model = decoders.load(ring(100, **{"0": {"0": 1, "1": 3}}) | {"normalize": True})
    assert decoders.decode(model, [None, None]).score == pytest.approx(math.log(0.01 * 0.75))


@pytest.mark.parametrize(
    ("document", "setting"),
    [
        (CRF | {"states": None, "initial": {"4096": 0}, "transitions": {0: []}}, "DENSE_STATES"),
        (CRF | {"states": None, "initial": {"99999999999": 0}}, "SPARSE_STATES"),
        (HMM | {"kind": "hsmm", "duration": POISSON | {"max": 10_001}}, "DURATION"),
        (CRF | {"states": None, "initial": {"999": 0}, "second_order": {}}, "MODEL_BYTES"),
        (
            HMM | {"emission": {"type": "categorical", "probabilities": [{"99999999999": 1}] * 2}},
            "MODEL_BYTES",
        ),
    ],
)
def test_a_small_document_cannot_ask_for_a_huge_model(document, setting):
    with pytest.raises(decoders.TooLarge) as refusal:
        decoders.load(document, limits=decoders.Limits())
    assert refusal.value.limit == setting.lower()
    assert f"(STATEPATH_MAX_{setting})." in problem(refusal.value)["detail"]
