import numpy as np
import pytest
from hypothesis import given

import decoders
from decoders.api import batch
from decoders.common.arrays import pack
from tests.support import strategies
from tests.support.oracle import close

OWN = ("observations", "allowed_states", "step_transitions")
PARTS = ["step_scores", "backpointers", "trellis", "segments"]
CRF = {"kind": "crf", "transitions": [[1, 0], [0, 1]], "emission": {"type": "log_scores"}}


def alone(model, item, **options):
    try:
        return decoders.decode(model, **item, **options)
    except decoders.StatepathError as error:
        return error


def assert_same(outcome, expected):
    assert type(outcome) is type(expected)
    if isinstance(expected, decoders.Result):
        for name in decoders.Result.__annotations__:
            np.testing.assert_equal(getattr(outcome, name), getattr(expected, name))
    else:
        assert (outcome.detail, outcome.step) == (expected.detail, expected.step)


@given(strategies.requests())
def test_a_batch_equals_its_single_requests(request):
    model, steps = decoders.load(request["model"]), request["observations"]
    whole = {name: request[name] for name in OWN if name in request}
    pieces = [{"observations": part} for part in (steps[1:], [], steps, steps[:2], steps[::-1])]
    for items in (pieces, [*pieces, whole, *pieces]):
        for options in ({"include": []}, {"include": PARTS}):
            outcomes = decoders.decode_batch(model, items, **options)
            for outcome, item in zip(outcomes, items, strict=True):
                assert_same(outcome, alone(model, item, **options))


@given(strategies.requests())
def test_a_batchs_probabilities_and_spans_are_those_of_its_single_requests(request):
    model, steps = decoders.load(request["model"]), request["observations"]
    numbers = ["log_likelihood", "marginals", "filtered", "confidence"]
    spans = ["segments", "entities"][: 2 if model.tag_scheme else 1]
    pieces = [steps[1:], [], steps, steps[:2], steps[::-1], []]
    for parts in (numbers[:3], numbers):
        outcomes = decoders.decode_batch(model, pieces, include=parts + spans)
        for outcome, piece in zip(outcomes, pieces, strict=True):
            expected = alone(model, {"observations": piece}, include=parts + spans)
            if not isinstance(expected, decoders.Result):
                assert_same(outcome, expected)
                continue
            for name in parts + ["path_probability"] * ("confidence" in parts):
                assert getattr(outcome, name) == close(getattr(expected, name))
            for name in spans:
                rows = zip(getattr(outcome, name), getattr(expected, name), strict=True)
                for row, other in rows:
                    assert (row[:3], row[3] or 0) == (other[:3], close(other[3] or 0))


@pytest.mark.parametrize("states", [3, 40, 100])
@pytest.mark.parametrize("longest", [None, 12])
def test_threads_parts_and_blocks_change_nothing(states, longest, monkeypatch):
    monkeypatch.setattr(batch, "PART_OPERATIONS", 3000 * states**2)
    random = np.random.default_rng(states)
    document = CRF | {"transitions": random.normal(size=(states, states))}
    if longest:
        duration = {"type": "table", "weights": random.normal(size=(states, longest))}
        document |= {"kind": "semi_crf", "duration": duration, "censoring": "both"}
    model = decoders.load(document)
    sequences = [random.normal(size=(steps, states)) for steps in random.integers(0, 150, 80)]
    outcomes = decoders.decode_batch(model, sequences, threads=2)
    for outcome, observations in zip(outcomes, sequences, strict=True):
        assert_same(outcome, decoders.decode(model, observations))


def test_one_bad_item_spoils_no_other():
    good = [[0, 5], [1, 0.5]]
    bad = {
        "/observations/1": [[0, 0], [0]],
        "/observations/0": {"observations": [[None, None]]},
        "/observation": {"observation": good},
        "/observations": 7,
        "/allowed_states/9": {"observations": good, "allowed_states": {"9": [0]}},
    }
    forms = [good, np.float32(good), pack(np.array(good)), {"observations": good, "id": 1}]
    outcomes = decoders.decode_batch(decoders.load(CRF), [*forms, *bad.values(), good])
    assert [outcome.score for outcome in (*outcomes[:4], outcomes[-1])] == [6.5] * 5
    pointers = [f"/sequences/{index}{place}" for index, place in enumerate(bad, 4)]
    assert [error.pointer for error in outcomes[4:-1]] == pointers


@pytest.mark.parametrize("form", [np.array, np.ndarray.tolist, pack])
def test_a_mask_removes_steps_whatever_they_hold(form):
    padded = np.array([[[2, 0], [np.nan] * 2, [3, 0]], [[9, 0]] * 3, [[0, 0], [0, 0], [np.inf, 0]]])
    mask = np.array([[1, 0, 1], [0, 0, 0], [0, 1, 1]])
    first, empty, bad = decoders.decode_batch(
        decoders.load(CRF), observations=form(padded), mask=form(mask)
    )
    assert (first.path.tolist(), first.score, empty.path.tolist()) == ([0, 0], 6, [])
    assert (bad.step, bad.pointer) == (1, "/observations/2/2")


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"observations": [[[0, 0]]]},
        {"sequences": [], "observations": [[[0, 0]]], "mask": [[1]]},
        {"sequences": "text"},
        {"observations": [[[0, 0]]], "mask": [[2]]},
        {"observations": [[[0, 0]]], "mask": [1]},
        {"observations": [[[0, 0]]], "mask": [[1], [1]]},
        {"sequences": {"dtype": "int8", "shape": [10**12, 0], "base64": ""}},
        {"observations": [], "mask": {"dtype": "int8", "shape": [10**12, 0], "base64": ""}},
    ],
)
def test_a_malformed_batch_is_refused_whole(fields):
    with pytest.raises(decoders.InvalidRequest):
        decoders.decode_batch(decoders.load(CRF), **fields)


@pytest.mark.parametrize(
    ("options", "own", "pointer"),
    [
        ({"include": ["entities"]}, {}, "/include"),
        ({"algorithm": "brute_force"}, {}, "/algorithm"),
        ({"algorithm": "longest_path"}, {}, "/algorithm"),
        ({}, {"step_transitions": []}, "/sequences/0/step_transitions"),
        ({}, {"include": []}, "/sequences/0/include"),
    ],
)
def test_an_option_that_does_not_apply_is_pointed_to_where_it_stands(options, own, pointer):
    model = decoders.load(CRF | {"second_order": np.zeros((2, 2, 2))})
    (error,) = decoders.decode_batch(model, [{"observations": [None] * 30} | own], **options)
    assert error.pointer == pointer


def test_an_option_of_the_batch_inside_an_item_is_pointed_to_there():
    items = [[[0, 1]], {"observations": [[0, 1]], "algorithm": "posterior"}]
    _, error = decoders.decode_batch(decoders.load(CRF), items)
    assert error.pointer == "/sequences/1/algorithm"
