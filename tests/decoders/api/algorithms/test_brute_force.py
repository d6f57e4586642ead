import numpy as np
import pytest
from hypothesis import given

import decoders
from tests.support.strategies import decode, requests


def flat_model(states, **fields):
    emission = {"type": "log_scores"}
    return decoders.load({"kind": "crf", "initial": [0] * states, "emission": emission} | fields)


@given(requests())
def test_it_adds_up_to_the_very_score_of_viterbi(request_):
    try:
        expected = decode(request_).score
    except decoders.NoPath:
        return
    result = decode(request_, algorithm="brute_force")
    assert result.score == result.step_scores[-1:].sum() == expected
    assert result.backpointers is result.durations is None


@pytest.mark.parametrize("steps", [3, 100_000])
def test_too_many_paths_are_refused(steps):
    with pytest.raises(decoders.TooLarge, match=f"200 × 200\\^{steps - 1} .* 4,194,304"):
        decoders.decode(flat_model(200), np.zeros((steps, 200)), algorithm="brute_force")


def test_divisions_count_towards_the_limit():
    duration = {"type": "table", "weights": [[0, 0]]}
    model = flat_model(1, kind="semi_crf", duration=duration)
    with pytest.raises(decoders.TooLarge, match=r"1 × 2\^23 "):
        decoders.decode(model, np.zeros((24, 1)), algorithm="brute_force")


def test_one_state_has_one_path_however_long():
    result = decoders.decode(flat_model(1), np.ones((100_000, 1)), algorithm="brute_force")
    assert result.score == 100_000
