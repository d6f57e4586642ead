"""A huge score at any step costs the other steps no digits. Paths are scored in exact fractions."""

import base64
import copy
import struct
import sys
import zlib
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import decoders
from tests.support.oracle import Oracle, close, triples
from tests.support.strategies import CHAINS, KINDS, Dice, decode, requests
from tests.support.streams import joined, streamed

SIZES = [1e5, 1e9, 2.0**31 - 1, 1e17, 1e30, 9.97e36, 1e100]
SLACK = Fraction(1, 10**8)
SCORES = {"emission": {"type": "log_scores"}}


def exactly(number):
    return Fraction(number) if number > -np.inf else number


class ExactOracle(Oracle):
    def __init__(self, request):
        super().__init__(request)
        for name in ("start", "end", "transitions", "second_order", "step_transitions", "obs"):
            if (table := getattr(self.formulas, name)) is not None:
                setattr(self.formulas, name, np.vectorize(exactly, [object])(table))
        length = self._length
        self._length = lambda *segment: exactly(length(*segment))

    def score_of(self, found):
        return self.candidate(found.path, found.segments and triples(found.segments)).score


def plant(table, size, random):
    """Put a huge weight in some of the table's cells, or in all."""
    cells = np.array(table, object)
    hit = (random.random(cells.shape) < random.choice([0.4, 0.8, 1])) & (cells != None)  # noqa: E711
    return np.where(hit, size, cells).tolist()


@st.composite
def with_outliers(draw, kinds=KINDS, without=(), weights=True):
    """Up to two steps hold huge values, and so may one of a CRF's tables."""
    request = copy.deepcopy(draw(requests(kinds, ["log_scores"], without=without, min_steps=2)))
    random, steps = np.random.default_rng(draw(st.integers(0, 2**32))), request["observations"]
    for step in random.integers(len(steps), size=random.integers(1, 3)):
        size = random.choice(SIZES) * random.choice([-1, -1, 1])
        steps[step] = steps[step] and plant(steps[step], size, random)
    model = request["model"]
    name = random.choice(["initial", "transitions", "final", "duration", "", ""])
    if weights and "crf" in model["kind"] and name in model:
        if name != "duration":
            model[name] = plant(model[name], random.choice([-1e30, -1e30, 1e30]), random)
        elif "weights" in model[name] and "censoring" not in model:
            model[name]["weights"] = plant(model[name]["weights"], -1e30, random)
    return request


@pytest.mark.parametrize("algorithm", ["viterbi", "brute_force"])
@settings(max_examples=120)
@given(with_outliers())
def test_the_best_paths_are_those_of_exact_enumeration(algorithm, request_):
    oracle = ExactOracle(request_)
    if not oracle.ranked:
        return
    result = decode(request_, algorithm=algorithm, include=["segments"])
    assert oracle.best.score - oracle.score_of(result) <= SLACK
    assert result.score == close(float(oracle.best.score))
    bare = decode(request_, algorithm=algorithm, include=[])
    assert (bare.path.tolist(), bare.score) == (result.path.tolist(), result.score)
    ranked = decode(request_, algorithm=algorithm, n_best=6).alternatives
    for found, expected in zip(ranked, oracle.ranked[:6], strict=True):
        # A path that is itself hugely worse than the best is ranked to the digits of its loss.
        assert (
            abs(expected.score - oracle.score_of(found))
            <= SLACK + (oracle.best.score - expected.score) / 10**14
        )


@settings(max_examples=100)
@given(with_outliers(), st.lists(st.integers(0, 7), max_size=5))
def test_so_is_a_stream_cut_anywhere_and_an_item_of_a_batch(request_, cuts):
    oracle, steps = ExactOracle(request_), request_["observations"]
    if not oracle.ranked:
        return
    path = joined(streamed(request_, sorted(min(cut, len(steps)) for cut in cuts)))
    assert oracle.best.score - oracle.candidate(path).score <= SLACK
    if request_.keys() == {"model", "observations"}:
        model = decoders.load(request_["model"])
        alone = decoders.decode(model, steps, include=["trellis"])
        for item in decoders.decode_batch(model, [steps, [], steps], include=["trellis"])[::2]:
            assert (item.path.tolist(), item.score) == (alone.path.tolist(), alone.score)
            np.testing.assert_array_equal(item.trellis, alone.trellis)


@pytest.mark.parametrize(
    ("algorithm", "ahead"), [("longest_path", 1), ("longest_path_advanced", 2)]
)
@settings(max_examples=100)
@given(with_outliers(CHAINS, ["second_order", "tag_scheme", "final"], weights=False))
def test_a_heuristic_still_takes_the_heaviest_arcs(algorithm, ahead, request_):
    try:
        path = tuple(decode(request_, algorithm=algorithm, arc_weights="joint").path)
    except (decoders.NoPath, decoders.DeadEnd):
        return
    oracle = ExactOracle(request_)
    for first in range(0, len(path), ahead):
        stop = min(first + ahead, len(path))
        onward = product(range(oracle.n_states), repeat=stop - first)
        best = max(oracle.candidate(path[:first] + more).score for more in onward)
        assert best - oracle.candidate(path[:stop]).score <= SLACK


@pytest.mark.parametrize("longest", [None, 9])
@pytest.mark.parametrize("states", [3, 20, 100])
@pytest.mark.parametrize("doomed", [False, True])
def test_a_long_sequence_is_decoded_as_without_its_outliers(states, longest, doomed):
    """The outliers shift whole rows. If `doomed`, they favour a state that can never end a path."""
    dice = Dice(states, generative=False)
    moves, steps = dice.real(states, states), dice.real(700, states)
    moves[0, 1:] = moves[1:, 0] = -np.inf
    model = {"kind": "crf", "transitions": moves, "final": [None] + [0] * (states - 1)} | SCORES
    if longest:
        model |= {"kind": "semi_crf", "duration": dice.duration("table", states, longest)}
    steps[[5, 300, 301, 650]] = 0
    clean = decode({"model": model, "observations": steps}, n_best=4)
    steps[[5, 300, 301, 650], int(doomed) :] = [[-1e18], [1e40], [-1e18], [-1e40]]
    request = {"model": model, "observations": steps}
    assert decode(request).path.tolist() == clean.path.tolist()
    assert joined(streamed(request, [3, 6, 301, 400, 700])) == clean.path.tolist()
    for found, expected in zip(
        decode(request, n_best=4).alternatives, clean.alternatives, strict=True
    ):
        assert found.path.tolist() == expected.path.tolist()


@pytest.mark.parametrize("algorithm", ["viterbi", "brute_force", "longest_path_advanced"])
def test_rows_of_the_lowest_float_leave_a_finite_score(algorithm):
    model = {"kind": "crf", "transitions": [[0, -1], [-1, 0]]} | SCORES
    masked = [-sys.float_info.max] * 2
    request = {"model": model, "observations": [[0, 3], masked, masked, [0, 0.5], [4, 0]]}
    result = decode(request, algorithm=algorithm)
    assert (result.path.tolist(), result.score) == ([1, 1, 1, 1, 0], -sys.float_info.max)
    assert np.isfinite(result.step_scores).all()


def test_a_cursor_whose_scores_were_never_centred_is_read():
    model = decoders.load({"kind": "crf", "transitions": [[0, -1], [-1, 0]]} | SCORES)
    body = struct.pack("<B16sQII", 1, bytes.fromhex(model.digest[:32]), 2, 1, 1)
    body += struct.pack("<B2d2B", 0b11000000, -5e17, -3e17, 0, 0)
    cursor = base64.b64encode(body + zlib.crc32(body).to_bytes(4, "little")).decode()
    result = decoders.decode_stream(model, [[0, 3], [3, 0], [0, 3]], cursor=cursor, final=True)
    assert (result.offset, result.settled.tolist()) == (1, [1, 1, 0, 1])
