"""Cursors are untrusted, and travel between processors. Run these with NUMBA_BOUNDSCHECK=1 too."""

import base64
import json
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import decoders
from decoders.api.cursor import write_cursor
from decoders.inference.streaming import Stream
from decoders.inference.viterbi.frontier import Frontier
from tests.support.strategies import Dice, decode, requests
from tests.support.streams import forged

CHAIN = {"kind": "crf", "initial": [0, 0, 0], "emission": {"type": "log_scores"}}
SEGMENTS = CHAIN | {"kind": "semi_crf", "duration": {"type": "table", "weights": [[0, 0]] * 3}}
PIECE = [[0, 0, 0]] * 4


def refusal(document, cursor):
    with pytest.raises(decoders.InvalidRequest) as raised:
        decoders.decode_stream(decoders.load(document), PIECE, cursor=cursor)
    assert raised.value.pointer == "/cursor"
    return raised.value.detail


@pytest.mark.parametrize("cursor", ["", "AAAA", "not base64", "é" * 64, "\ud800", 7, [], {}])
def test_what_is_no_cursor_is_refused(cursor):
    assert "damaged" in refusal(CHAIN, cursor)


def test_every_changed_bit_and_every_cut_is_noticed():
    cursor = decoders.decode_stream(decoders.load(SEGMENTS), PIECE).cursor
    data = np.frombuffer(base64.b64decode(cursor), np.uint8)
    flips = np.packbits(np.eye(8 * len(data), dtype=bool), axis=1)
    for broken in [*(data ^ flips), *(data[:size] for size in range(len(data)))]:
        assert "damaged" in refusal(SEGMENTS, base64.b64encode(broken).decode())


def test_a_cursor_of_another_model_is_refused():
    cursor = decoders.decode_stream(decoders.load(CHAIN), PIECE).cursor
    assert "another model" in refusal(CHAIN | {"initial": [0, 0, 1]}, cursor)


@pytest.mark.parametrize(
    "change",
    [
        {"steps": 1},
        {"steps": 2**63},
        {"scores": np.zeros((4, 3))},
        {"scores": np.zeros((0, 3))},
        {"scores": np.full((2, 3), np.inf)},
        {"scores": np.full((2, 3), -np.inf)},
        {"window": np.array([[[3, 0, 0]], [[1, 1, 1]]])},
        {"window": np.array([[[0, 0, 0]], [[1, 3, 1]]])},
        {"window": np.ones((1, 2, 3), int)},
    ],
)
def test_numbers_out_of_range_are_refused_despite_a_valid_checksum(change):
    model = decoders.load(SEGMENTS)

    def cursor(steps=9, scores=np.zeros((2, 3)), window=np.ones((2, 2, 3), int)):  # noqa: B008
        return write_cursor(Stream(Frontier(steps, scores[None]), window), model)

    assert decoders.decode_stream(model, PIECE, cursor=cursor()).offset == 7
    assert "damaged" in refusal(SEGMENTS, cursor(**change))


@settings(max_examples=100)
@given(requests(without=["allowed_states", "step_transitions"], steps=st.just(12)), st.integers(0))
def test_a_forged_cursor_is_refused_or_gives_a_well_formed_answer(request_, seed):
    model, random = decoders.load(request_["model"]), np.random.default_rng(seed)
    first, rest = request_["observations"][:8], request_["observations"][8:]
    try:
        cursor = decoders.decode_stream(model, first).cursor
    except decoders.NoPath:
        return
    for _ in range(60):
        piece, final = rest[: random.integers(5)], random.random() < 0.5
        try:
            result = decoders.decode_stream(
                model, piece, cursor=forged(cursor, random), final=final
            )
        except (decoders.InvalidRequest, decoders.NoPath):
            continue
        path = np.concatenate([result.settled, result.tentative])
        assert result.offset >= 0
        assert len(path) >= len(piece)
        assert ((path >= 0) & (path < model.n_states)).all()


ELSEWHERE = """
import json, sys, decoders
call = json.load(sys.stdin)
result = decoders.decode_stream(decoders.load(call.pop("model")), **call)
json.dump([result.settled.tolist(), result.cursor], sys.stdout)
"""


def test_a_processor_with_other_vectors_can_take_the_next_call():
    dice = Dice(0, generative=False)
    duration = dice.duration("poisson", 21, 30)
    model = SEGMENTS | {"initial": dice.weights(21), "duration": duration, "censoring": "both"}
    steps = dice.weights(90, 21)
    first = decoders.decode_stream(decoders.load(model), steps[:20])
    generic = subprocess.run(
        [sys.executable, "-c", ELSEWHERE],
        input=json.dumps({"model": model, "observations": steps[20:70], "cursor": first.cursor}),
        env=os.environ | {"NUMBA_CPU_NAME": "generic"},
        capture_output=True,
        text=True,
        check=True,
    )
    middle, cursor = json.loads(generic.stdout)
    last = decoders.decode_stream(decoders.load(model), steps[70:], cursor=cursor, final=True)
    offline = decode({"model": model, "observations": steps})
    assert [*first.settled, *middle, *last.settled] == offline.path.tolist()
