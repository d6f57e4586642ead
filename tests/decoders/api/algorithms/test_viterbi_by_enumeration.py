import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from decoders import NoPath
from tests.support.oracle import Oracle, close, triples
from tests.support.strategies import EMISSIONS, KINDS, decode, requests

PARTS = ["step_scores", "backpointers", "trellis", "segments"]


def check(request):
    oracle, tagged = Oracle(request), "tag_scheme" in request["model"]
    if not oracle.ranked:
        with pytest.raises(NoPath) as refusal:
            decode(request)
        assert refusal.value.step == oracle.no_path_step
        return
    result = decode(request, include=PARTS + ["entities"] * tagged)
    found = oracle.candidate(result.path, triples(result.segments))
    assert result.score == close(oracle.best.score)
    assert result.step_scores == close(found.step_scores)
    assert result.step_scores[-1:].sum() == result.score
    assert triples(result.segments) == oracle.segments(found)
    assert found.path == tuple(result.path)
    if oracle.exact or oracle.unique:
        assert found == oracle.best
    if tagged:
        assert triples(result.entities) == oracle.entities(found.path)
    check_tables(oracle, result)

    bare = decode(request, include=[])
    assert (bare.path.tolist(), bare.score) == (result.path.tolist(), result.score)


def check_tables(oracle, result):
    order = result.trellis.ndim - 1
    assert result.trellis.shape == (oracle.steps, *[oracle.n_states] * order)
    for cell in np.ndindex(result.trellis.shape):
        rivals = oracle.cells.get(cell if cell[0] else (0, cell[-1]), [])
        assert result.trellis[cell] == close(rivals[0].score if rivals else -np.inf)
        choices = [
            (one.segments[-1][2] - one.segments[-1][1], [-1, -1, *(s[0] for s in one.segments)])
            for one in rivals[: 1 if oracle.exact else None]
            if one.score == close(rivals[0].score)
        ]
        length = result.durations[cell] if oracle.semi_markov else int(bool(rivals))
        chosen = length, result.backpointers[cell]
        assert chosen in ([(n, states[-1 - order]) for n, states in choices] or [(0, -1)])


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=60)
@given(data=st.data())
def test_every_kind_agrees_with_enumeration(kind, data):
    check(data.draw(requests([kind])))


@pytest.mark.parametrize("emission", EMISSIONS)
@settings(max_examples=15)
@given(data=st.data())
def test_every_emission_agrees_with_enumeration(emission, data):
    kinds = ("crf", "semi_crf") if emission == "linear" else KINDS
    check(data.draw(requests(kinds, [emission])))


@given(requests(["crf", "semi_crf"], ["log_scores"], always=["ties"], without=["censoring"]))
def test_a_tie_goes_to_the_lowest_state_and_the_shortest_length(request_):
    assert Oracle(request_).exact
    check(request_)


def test_a_first_segment_that_can_run_but_never_close_is_lost_at_its_second_step():
    duration = {"type": "table", "weights": [[0, 0], [None, 0]]}
    model = {"kind": "semi_crf", "states": ["E-X", "B-X"], "tag_scheme": "bioes"}
    model |= {"duration": duration, "emission": {"type": "log_scores"}}
    request = {"model": model, "observations": [[0, 0]] * 3}
    assert Oracle(request).no_path_step == 1
    check(request)
