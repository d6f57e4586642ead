"""Transcripts and candidates over HTTP, under the default limits."""

import numpy as np
import pytest

import decoders
from benchmarks.models import SPEECH, speech, tracks
from decoders.client import Client


@pytest.fixture(scope="module")
def remote(server):
    with Client(server.url) as client:
        yield client


def test_a_transcript_may_have_more_positions_than_a_model_may_have_states(remote):
    scores, text = speech(np.random.default_rng(0), 9000, 3000)
    given = {"transcript": text, "blank": "<pad>", "include": ["segments", "confidence"]}
    served = remote.decode(SPEECH, scores, **given)
    assert served.segments == decoders.decode(decoders.load(SPEECH), scores, **given).segments
    assert "".join(SPEECH["states"][state] for state in served.segments.state) == text


def test_a_stream_refuses_a_transcript(client):
    request = {"model": SPEECH, "observations": [], "transcript": "A", "blank": "<pad>"}
    problem = client.post("/decode/stream", json=request).json()
    assert (problem["code"], problem["pointer"]) == ("unsupported", "/transcript")


def test_candidates_among_many_states_cost_what_they_list(remote):
    document, steps, moves = tracks(np.random.default_rng(0), 10_000, 100_000, candidates=2)
    with pytest.raises(decoders.TooLarge, match=r"`include: \[\]`"):
        remote.decode(document, steps, step_transitions=moves)
    given = {"step_transitions": moves, "include": []}
    expected = decoders.decode(decoders.load(document), steps, **given)
    assert remote.decode(document, steps, **given).path.tolist() == expected.path.tolist()
    item = {"observations": steps[:500]}
    [first, second] = remote.decode_batch(document, [item, item], include=[])
    nearest = [int(max(step, key=step.get)) for step in steps[:500]]
    assert first.path.tolist() == second.path.tolist() == nearest
