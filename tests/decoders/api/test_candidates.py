"""Candidates: a lattice gives what enumeration gives, at the cost of what the request lists."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import decoders
from benchmarks.models import tracks
from decoders import InvalidObservation, InvalidRequest, Limits, NoPath, TooLarge
from decoders.api import candidates, cost
from decoders.api.options import options_of
from decoders.inference.candidates import passes
from tests.support.oracle import Oracle, close, triples
from tests.support.strategies import CHAINS, EMISSIONS, requests

PARTS = sorted(candidates.PARTS - {"entities"})
SCORES = {"kind": "crf", "emission": {"type": "log_scores"}}


def keyed(row, names, absent):
    return {name: cell for name, cell in zip(names, row, strict=True) if cell != absent}


@st.composite
def listed(draw):
    """A small request, and the same in keyed forms, for which a lattice is then made to pay."""
    emissions = draw(st.sampled_from([["log_scores"], EMISSIONS]))
    request = draw(requests(CHAINS, emissions, without=["second_order"], min_steps=1))
    model, form = request["model"], draw(st.sampled_from(["dense", "sparse", "none"]))
    names = model.setdefault("states", [*"pqrs"[: len(model["transitions"])]])
    for step, states in request.get("allowed_states", {}).items():
        request["allowed_states"][step] = [s if s in names else names[s] for s in states]
    absent = 0 if model["kind"] == "hmm" else None

    def arcs(matrix):
        return keyed([keyed(row, names, absent) for row in matrix], names, {})

    if form == "none" and absent is None:
        del model["transitions"]
    written = request | {"model": dict(model), "allowed_states": request.get("allowed_states", {})}
    if form == "sparse":
        written["model"]["transitions"] = arcs(model["transitions"])
    if "step_transitions" in request:
        written["step_transitions"] = list(map(arcs, request["step_transitions"]))
    if model["emission"]["type"] == "log_scores":  # but for the third step, which stays a list
        steps = enumerate(request["observations"])
        written["observations"] = [s if t == 2 else s and keyed(s, names, None) for t, s in steps]
    return request, written


def by_lattice(request, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(candidates, "_of_lattice", lambda _: decoders.Cost())
        patch.setattr(candidates, "SPARSE_STATES", 0)
        patch.setattr("decoders.model.transitions.SPARSE_STATES", 0)
        patch.setattr("decoders.model.transitions.SPARSE_SHARE", 1)
        patch.setattr(passes, "BLOCK_NODES", 5)
        patch.setattr("decoders.api.decode.solve", None)
        return decoders.decode(**request | options | {"model": decoders.load(request["model"])})


@settings(max_examples=150)
@given(listed(), st.sampled_from(["viterbi", "viterbi", "posterior", "posterior_viterbi"]))
def test_a_lattice_agrees_with_enumeration(pair, algorithm):
    oracle, request = Oracle(pair[0]), pair[1]
    if not oracle.ranked:
        with pytest.raises(NoPath) as refusal:
            by_lattice(request, algorithm=algorithm)
        assert refusal.value.step == oracle.no_path_step
        return
    n_best = 6 if algorithm == "viterbi" else None
    result = by_lattice(request, algorithm=algorithm, include=PARTS, n_best=n_best)
    found, steps = oracle.candidate(result.path), range(oracle.steps)
    assert (result.score, result.step_scores) == (close(found.score), close(found.step_scores))
    assert result.log_likelihood == close(oracle.log_likelihood)
    assert (result.marginals, result.filtered) == (close(oracle.marginals), close(oracle.filtered))
    assert result.confidence == close(oracle.marginals[steps, found.path])
    assert result.path_probability == close(oracle.path_probability(found))
    assert triples(result.segments) == oracle.segments(found)
    for *segment, probability in result.segments:
        assert probability == close(oracle.segment_probability(*segment))
    if algorithm == "posterior":
        assert result.confidence == close(oracle.marginals.max(axis=1))
    elif algorithm == "posterior_viterbi":
        products = [oracle.marginals[steps, one.path].prod() for one in oracle.ranked]
        assert (result.feasible, result.confidence.prod()) == (True, close(max(products)))
    else:
        check_viterbi(oracle, result)


def check_viterbi(oracle, result):
    paths = [tuple(one.path) for one in result.alternatives]
    scores = close([one.score for one in oracle.ranked[:6]])
    assert [one.score for one in result.alternatives] == scores
    assert [oracle.candidate(path).score for path in paths] == scores
    assert (len(set(paths)), paths[0]) == (len(paths), tuple(result.path))
    if oracle.exact or oracle.unique:
        assert paths[0] == oracle.best.path
    for cell in np.ndindex(result.trellis.shape):
        rivals = oracle.cells.get(cell, [])
        assert result.trellis[cell] == close(rivals[0].score if rivals else -np.inf)
        best = [one for one in rivals if one.score == close(rivals[0].score)]
        sources = [(-1, *one.path)[-2] for one in best[: 1 if oracle.exact else None]]
        assert result.backpointers[cell] in (sources or [-1])


@pytest.mark.parametrize("huge", [1e18, -1e30, np.finfo(float).min])
def test_a_huge_score_costs_the_other_steps_no_digits(huge):
    document, steps, moves = tracks(np.random.default_rng(0), 30, 5000)
    model, options = decoders.load(document), {"step_transitions": moves, "include": PARTS}
    steps[9] = dict.fromkeys(steps[9], 0.0)
    expected = decoders.decode(model, steps, **options)
    steps[9] = dict.fromkeys(steps[9], huge)
    found = decoders.decode(model, steps, **options)
    assert found.path.tolist() == expected.path.tolist()
    assert found.confidence == close(expected.confidence)
    assert found.path_probability == close(expected.path_probability)
    np.testing.assert_allclose(found.filtered, expected.filtered, atol=1e-12)


@pytest.mark.parametrize("how", ["arcs", "free", "wide", "gap", "allowed", "sparse", "hmm"])
def test_memory_follows_what_is_listed_and_cost_bounds_it(how):
    count, q = 500, 100_000
    document, steps, moves = tracks(np.random.default_rng(0), count, q)
    fields = {"observations": steps, "step_transitions": None if how != "arcs" else moves}
    if how == "wide":
        steps[7] = dict.fromkeys(map(str, range(20_000)), -1.0)
    elif how == "gap":
        steps[7] = steps[8] = None
    elif how == "allowed":
        document["emission"] = {"type": "categorical", "probabilities": np.full((q, 2), 0.5)}
        fields = {"observations": [0] * count, "allowed_states": dict(enumerate(map(list, steps)))}
    elif how == "sparse":
        document["transitions"] = {i: row for move in moves for i, row in move.items()}
    elif how == "hmm":
        document |= {"kind": "hmm", "initial": np.full(q, 1 / q), "transitions": {}}
        shares = [{i: dict.fromkeys(row, 0.1) for i, row in move.items()} for move in moves]
        fields["step_transitions"] = shares
    model, asked = decoders.load(document), {"include": ["confidence", "segments"], "n_best": 3}
    decoders.decode(model, **fields, **asked)
    tracemalloc.start()
    result = decoders.decode(model, **fields, **asked)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(result.path) == count
    assert peak <= cost.of_sequence(model, options_of(**asked), fields).bytes < 4 * count * q


def test_a_model_with_no_transitions_takes_any_number_of_states():
    model = decoders.load(SCORES | {"initial": np.zeros(5000)}, limits=Limits())
    scores = np.random.default_rng(0).normal(size=(3, 5000))
    assert decoders.decode(model, scores).path.tolist() == scores.argmax(axis=1).tolist()
    assert decoders.decode(model, []).path.tolist() == []
    assert decoders.decode(model, scores, transcript=[7, 4999], blank=0).segments.state[1] == 4999
    first, second = decoders.decode_batch(model, [[{"7": 0}], [{"9": 0, "4": 1}, {"x": 0}]])
    assert (first.path.tolist(), second.pointer) == ([7], "/sequences/1/observations/1/x")
    with pytest.raises(TooLarge, match="candidates and transcripts"):
        decoders.decode(model, scores, algorithm="longest_path")


def test_a_table_that_is_too_large_is_refused_with_the_remedy():
    model = decoders.load(SCORES | {"initial": np.zeros(100_000)})
    with pytest.raises(TooLarge, match=r"'backpointers'.*`include: \[\]`"):
        decoders.decode(model, [{"7": 0}] * 10_000)


@pytest.mark.parametrize(
    ("steps", "move", "error", "pointer"),
    [
        ([{"1": 0}, {"x": 0}], {"1": {"2": 1}}, InvalidObservation, "/observations/1/x"),
        ([{"1": 0}, {"2": "a"}], {"1": {"2": 1}}, InvalidObservation, "/observations/1/2"),
        ([{"1": 0}, {"2": 0}], {"x": {"2": 1}}, InvalidRequest, "/step_transitions/0/x"),
        ([{"1": 0}, {"2": 0}], {"1": {"x": 1}}, InvalidRequest, "/step_transitions/0/1/x"),
        ([{"1": 0}, {"2": 0}], {"1": {"2": -1}}, InvalidRequest, "/step_transitions/0/1/2"),
        ([{"1": 0}, {"2": 0}], {"1": {"2": 0.5}}, InvalidRequest, "/step_transitions/0/1"),
        ([{"1": 0}, {"2": 0}], {"1": {"3": 1}}, NoPath, "/observations/1"),
        ([{}, {"2": 0}], {}, NoPath, "/observations/0"),
    ],
)
def test_a_fault_is_placed(steps, move, error, pointer):
    model = SCORES | {"kind": "hmm", "initial": np.full(500, 1 / 500), "transitions": {}}
    with pytest.raises(error) as refusal:
        by_lattice({"model": model, "observations": steps, "step_transitions": [move]})
    assert refusal.value.pointer == pointer
