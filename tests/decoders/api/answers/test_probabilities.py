"""Every probability against enumeration, in both forms of the recursion."""

import numpy as np
import pytest
from hypothesis import assume, given, settings

import decoders
from tests.support.forms import in_both_forms
from tests.support.oracle import Oracle, close, triples
from tests.support.strategies import SEMI_MARKOV, decode, requests

PARTS = ["log_likelihood", "marginals", "filtered", "confidence", "segments"]


def check_spans(result, oracle):
    segments = triples(result.segments)
    assert result.segments.probability == close([oracle.segment_probability(*s) for s in segments])
    if result.entities is not None:
        expected = [oracle.entity_probability(*entity) for entity in triples(result.entities)]
        assert result.entities.probability == close(expected)


@in_both_forms
@settings(max_examples=120)
@given(request_=requests())
def test_every_probability_equals_enumeration(form, request_):
    oracle = Oracle(request_)
    assume(oracle.ranked)
    with form():
        result = decode(request_, include=PARTS)
    assert result.log_likelihood == close(oracle.log_likelihood)
    assert result.marginals == close(oracle.marginals)
    assert result.filtered == close(oracle.filtered)
    assert not result.marginals[oracle.marginals == 0].any()
    assert result.confidence == close(oracle.marginals[range(oracle.steps), result.path])
    assert result.path_probability == close(oracle.path_probability(oracle.best))
    check_spans(result, oracle)


@in_both_forms
@pytest.mark.parametrize("algorithm", ["viterbi", "posterior"])
@settings(max_examples=40)
@given(request_=requests(always=["tag_scheme"], without=["forbidden"]))
def test_an_entity_counts_however_it_is_spelled_and_divided(form, algorithm, request_):
    oracle = Oracle(request_)
    assume(oracle.ranked)
    with form():
        result = decode(request_, algorithm=algorithm, include=[*PARTS, "entities"])
    check_spans(result, oracle)


@settings(max_examples=40)
@given(requests())
def test_a_part_is_the_same_alone_and_nothing_else_is_computed(request):
    assume(Oracle(request).ranked)
    together = decode(request, include=PARTS)
    for part in PARTS[:4]:
        alone = decode(request, include=[part])
        assert getattr(alone, part) == close(getattr(together, part))
        assert [name for name in PARTS if getattr(alone, name) is not None] == [part]


@settings(max_examples=25)
@given(requests(SEMI_MARKOV, always=["censoring"], min_steps=1))
def test_a_batch_gives_the_probabilities_of_its_single_requests(request):
    model, steps = decoders.load(request["model"]), request["observations"]
    sequences = [steps, [], steps[:1], steps[::-1]]
    for sequence, result in zip(
        sequences, decoders.decode_batch(model, sequences, include=PARTS), strict=True
    ):
        oracle = Oracle({"model": request["model"], "observations": sequence})
        if oracle.ranked:
            assert result.marginals == close(oracle.marginals)
        else:
            assert isinstance(result, decoders.NoPath)


@pytest.mark.parametrize("algorithm", ["viterbi", "posterior", "posterior_viterbi"])
@pytest.mark.parametrize(
    "fields",
    [
        {"kind": "crf"},
        {"kind": "crf", "second_order": np.zeros((2, 2, 2))},
        {"kind": "semi_crf", "duration": {"type": "table", "weights": np.zeros((2, 3))}},
    ],
)
def test_an_empty_sequence_is_certain(fields, algorithm):
    tagged = {"states": ["O", "B-X"], "tag_scheme": "bio", "emission": {"type": "log_scores"}}
    model = decoders.load(fields | tagged)
    result = decoders.decode(model, [], algorithm=algorithm, include=[*PARTS, "entities"])
    assert (result.log_likelihood, result.path_probability) == (0, 1)
    assert result.marginals.shape == result.filtered.shape == (0, 2)
    assert len(result.confidence) == 0
    assert len(result.segments.probability) == len(result.entities.probability) == 0
