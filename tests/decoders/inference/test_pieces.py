"""Pieces, stretches and threads give the sequential recursion's path and backpointers exactly."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import decoders
from decoders.factors.emission_scores import EmissionScores
from decoders.inference.viterbi import pieces
from decoders.inference.viterbi.best_paths import packaged, swept, viterbi
from decoders.inference.viterbi.few_states import in_stretches, pause_of
from decoders.inference.viterbi.frontier import at_start
from decoders.inference.viterbi.layout import FEW_STATES
from tests.support.strategies import Dice
from tests.support.streams import joined, streamed

SCORES = {"emission": {"type": "log_scores"}}
STYLES = ["plain", "overlapping", "alike", "gaps", "outliers", "doomed", "onward", "apart", "lost"]


@pytest.fixture(autouse=True, scope="module")
def short_pieces():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pieces, "PIECE_STEPS", 2500)
        patch.setattr(pieces, "WORTH_STRETCHES", 2048)
        patch.setattr(pieces, "WARM_UP", 128)
        patch.setattr(pieces, "THREAD_OPERATIONS", 1)
        patch.setattr(pieces, "KEPT_CELLS", 20_000)
        yield


def case(seed, states, steps, style, longest=None):
    """A CRF and its scores. A third have whole weights, and so many ties; a third have bans."""
    dice = Dice(seed, generative=False, ties=seed % 3 == 0, forbidden=0.2 * (seed // 3 % 3 == 0))
    moves, obs = (
        np.where(dice.gaps(n, states), -np.inf, dice.real(n, states)) for n in (states, steps)
    )
    moves[:, 0], obs[:, 0], final = dice.real(states), dice.real(steps), np.zeros(states)
    somewhere = dice.random.integers(steps, size=4)
    match style:
        case "overlapping" | "alike":
            moves, obs = moves + 12 * np.eye(states), obs / (4 if style == "overlapping" else 512)
            np.fill_diagonal(moves, 12)
        case "gaps":
            np.fill_diagonal(moves, 12)
            for step in somewhere[:2]:
                obs[step : step + dice.random.integers(1500)] = 0
        case "outliers":
            obs[somewhere] *= [[1e4], [1e9], [1e17], [1e40]]
        case "doomed":
            moves[-1, :-1], final[-1], obs[somewhere, -1] = -np.inf, -np.inf, 1e30
        case "onward":
            moves[np.tril_indices(states, -1)] = -np.inf
        case "apart":
            moves, obs = np.where(np.eye(states), 0, -np.inf), dice.real(steps, states)
        case "lost":
            obs[somewhere[0]] = -np.inf
    model = {"kind": "crf", "transitions": moves, "initial": dice.real(states), "final": final}
    if longest:
        model |= {"kind": "semi_crf", "duration": dice.duration("gamma", states, longest)}
    return model | SCORES, obs.astype(float)


def check(document, obs, offsets, threads):
    factors, emissions = decoders.load(document).factors, EmissionScores.of_table(obs)
    plain = packaged(swept(factors, emissions, offsets, False), ["backpointers"])
    possible = np.repeat(plain.scores > -np.inf, np.diff(offsets))
    alone = viterbi(factors, emissions, offsets)
    for wanted in (["compact_path"], ["backpointers"]):
        found = viterbi(factors, emissions, offsets, wanted, threads)
        np.testing.assert_array_equal(found.path[possible], plain.path[possible])
        assert found.scores == pytest.approx(plain.scores, rel=1e-12)
        if factors.durations:
            np.testing.assert_array_equal(
                found.segmentation[possible], plain.segmentation[possible]
            )
        else:
            np.testing.assert_array_equal(found.scores, alone.scores)
    np.testing.assert_array_equal(found.backpointers[possible], plain.backpointers[possible])
    return plain


@pytest.mark.parametrize("style", STYLES)
@settings(max_examples=25)
@given(st.integers(0, 2**32))
def test_few_states_in_stretches(style, seed):
    random = np.random.default_rng(seed)
    states, steps = random.choice([2, 2, 3, 4, 5, 8, FEW_STATES]), random.integers(2048, 12_000)
    document, obs = case(seed, states, steps, style)
    plain = check(document, obs, np.array((0, steps)), random.integers(1, 5))
    if style != "lost":
        cuts = sorted(random.integers(steps, size=3).tolist())
        assert (
            joined(streamed({"model": document, "observations": obs}, cuts)) == plain.path.tolist()
        )


@pytest.mark.parametrize(
    ("style", "used"), [("plain", True), ("outliers", True), ("alike", False), ("onward", False)]
)
def test_stretches_are_used_where_the_start_is_forgotten(style, used):
    document, obs = case(4, 3, 5000, style)
    factors, path = decoders.load(document).factors, np.empty(5000, np.int64)
    start = at_start(factors)
    assert (
        bool(in_stretches(factors, EmissionScores.of_table(obs), range(5000), start, path)) == used
    )


@pytest.mark.parametrize("style", ["plain", "alike", "outliers", "doomed", "apart"])
@pytest.mark.parametrize(("states", "longest"), [(20, None), (3, 40), (18, 5)])
def test_other_models_in_pieces(states, longest, style):
    for seed in (1, 3):
        check(*case(seed, states, 9000, style, longest), np.array((0, 9000)), seed)


@pytest.mark.parametrize("style", ["plain", "doomed", "lost"])
def test_a_batch_of_long_and_short_sequences(style):
    check(
        *case(7, 3, 14_000, style), np.array((0, 0, 7, 6000, 6000, 9000, 9100, 13_990, 14_000)), 2
    )


@pytest.mark.parametrize("style", ["plain", "outliers", "doomed", "onward", "lost"])
@settings(max_examples=12)
@given(st.integers(0, 2**32))
def test_a_batch_of_short_sequences_is_as_each_alone(style, seed):
    random = np.random.default_rng(seed)
    lengths = random.integers(0, random.choice([4, 40, 400]), 3000)
    offsets = np.append(0, lengths.cumsum())
    offsets = offsets[offsets < 9000]
    document, obs = case(seed, random.integers(1, 9), offsets[-1], style)
    plain, model = check(document, obs, offsets, 1), decoders.load(document)
    for n in np.flatnonzero(plain.scores > -np.inf)[:40]:
        steps = slice(*offsets[n : n + 2])
        alone = decoders.decode(model, obs[steps])
        assert (alone.score, alone.path.tolist()) == (plain.scores[n], plain.path[steps].tolist())
        np.testing.assert_array_equal(alone.backpointers, plain.backpointers[steps])


def test_a_pause_in_stretches_changes_no_answer():
    document, obs = case(4, 3, 2400, "alike")
    model = decoders.load(document)
    first, *later = (decoders.decode(model, obs, include=[]) for _ in range(6))
    assert pause_of(model.factors).length > 1
    for result in later:
        assert (result.score, result.path.tolist()) == (first.score, first.path.tolist())


def test_a_second_order_chain_and_matrices_for_each_step():
    dice = Dice(0, generative=False)
    model = {"kind": "crf", "transitions": dice.real(2, 2)} | SCORES
    steps = dice.real(6000, 2)
    for more, own in (({"second_order": dice.real(2, 2, 2)}, None), ({}, dice.real(5999, 2, 2))):
        loaded = decoders.load(model | more)
        plain = decoders.decode(
            loaded, steps, step_transitions=own, include=["trellis", "backpointers"]
        )
        found = decoders.decode(loaded, steps, step_transitions=own, threads=2)
        assert found.path.tolist() == plain.path.tolist()
        np.testing.assert_array_equal(found.backpointers, plain.backpointers)


@pytest.mark.parametrize("style", ["plain", "apart"])
def test_a_narrow_path_takes_little_more_than_a_byte_for_each_step(style):
    document, obs = case(4, 2, 1_000_000, style)
    factors, emissions = decoders.load(document).factors, EmissionScores.of_table(obs)
    viterbi(factors, EmissionScores.of_table(obs[:9000]))
    tracemalloc.start()
    path = viterbi(factors, emissions, None, ["compact_path"]).path
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert path.dtype == np.uint8
    assert peak < 1.7 * len(obs)
