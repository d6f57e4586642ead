import numpy as np
import pytest

import decoders
from decoders.factors.emission_scores import block_steps

LOG_SCORES = {"type": "log_scores"}
MODEL = decoders.load({"kind": "crf", "states": ["A", "B", "C"], "emission": LOG_SCORES})
SCORES = [[3, 2, 1]] * 3


@pytest.mark.parametrize(
    ("allowed", "path"),
    [
        ({"1": ["C"]}, [0, 2, 0]),
        ({-1: [1, 2]}, [0, 0, 1]),
        ({"2": ["A", "C"], "-1": ["B", "C"]}, [0, 0, 2]),
        ({}, [0, 0, 0]),
    ],
)
def test_steps_and_states_by_name_or_number(allowed, path):
    assert decoders.decode(MODEL, SCORES, allowed_states=allowed).path.tolist() == path


def test_an_integer_is_a_name_where_states_are_numerals():
    model = decoders.load({"kind": "crf", "states": ["1", "2", "3"], "emission": LOG_SCORES})
    assert decoders.decode(model, SCORES, allowed_states={0: [2]}).path.tolist() == [1, 0, 0]


def test_pins_hold_in_every_block_and_leave_the_callers_array_alone():
    scores = np.zeros((3 * block_steps(3), 3))
    pinned = [0, block_steps(3) - 1, block_steps(3), len(scores) - 1]
    result = decoders.decode(MODEL, scores, allowed_states={step: ["B"] for step in pinned})
    assert np.flatnonzero(result.path).tolist() == pinned
    assert not scores.any()


@pytest.mark.parametrize(
    ("allowed", "pointer"),
    [
        ([], ""),
        ({"3": ["A"]}, "/3"),
        ({"-4": ["A"]}, "/-4"),
        ({"one": ["A"]}, "/one"),
        ({"0": "A"}, "/0"),
        ({"0": ["D"]}, "/0/0"),
        ({"0": [0, 3]}, "/0/1"),
        ({"0": [-1]}, "/0/0"),
        ({"0": [True]}, "/0/0"),
    ],
)
def test_a_fault_is_named_with_its_place(allowed, pointer):
    with pytest.raises(decoders.InvalidRequest) as raised:
        decoders.decode(MODEL, SCORES, allowed_states=allowed)
    assert raised.value.pointer == "/allowed_states" + pointer


@pytest.mark.parametrize("step", [0, 1, 777, 59_999])
def test_no_path_names_the_step_in_a_long_sequence(step):
    with pytest.raises(decoders.NoPath) as raised:
        decoders.decode(MODEL, np.zeros((60_000, 3)), allowed_states={step: []})
    assert raised.value.step == step


def test_step_transitions_that_are_no_probabilities_point_to_crf():
    model = decoders.load({"kind": "hmm", "transitions": np.eye(2), "emission": LOG_SCORES})
    with pytest.raises(decoders.InvalidRequest, match="'crf'") as raised:
        decoders.decode(model, [None] * 3, step_transitions=[np.eye(2), [[1, 0], [2, 3]]])
    assert raised.value.pointer == "/step_transitions/1/1"
