import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import decoders
from tests.support.http import example
from tests.support.oracle import Oracle, close
from tests.support.strategies import KINDS, decode, requests


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=40)
@given(data=st.data())
def test_the_terms_are_those_of_the_best_way_to_each_cell(kind, data):
    request = data.draw(requests([kind]))
    oracle = Oracle(request)
    if not oracle.ranked:
        return
    result, formulas = decode(request, include=["terms", "trellis"]), oracle.formulas
    assert result.terms.shape == (*result.trellis.shape, 4)
    for cell in np.ndindex(result.trellis.shape):
        rivals = oracle.cells.get(cell if cell[0] else (0, cell[-1]), [])
        expected = [] if rivals else [[-np.inf] * 3]
        for way in (one for one in rivals if one.score == close(rivals[0].score)):
            state, start, end = way.segments[-1]
            transition = formulas.move(start, way.path) if start else formulas.start[state]
            emission = formulas.obs[start:end, state].sum()
            previous = way.step_scores[start - 1] if start else 0
            expected.append([transition, emission, way.score - previous - transition - emission])
        assert any(result.terms[cell][:3].tolist() == close(one) for one in expected)
    if oracle.steps:
        assert (result.trellis[-1] + result.terms[-1, ..., 3]).max() == close(oracle.best.score)
        assert np.isin(result.terms[:-1, ..., 3], [0, -np.inf]).all()


def test_an_outlier_leaves_later_terms_exact():
    model = {"kind": "semi_crf", "states": ["a"], "transitions": [[-0.5]]}
    model |= {"duration": {"type": "table", "weights": [[-9, -0.25]]}}
    model |= {"emission": {"type": "log_scores"}}
    terms = decoders.decode(
        decoders.load(model), [[-1e30], [0], [-1], [-2]], include=["terms"]
    ).terms
    transition, emission, duration, _ = terms[3, 0]
    assert (transition, emission, duration) in [(-0.5, -3, -0.25), (-0.5, -2, -9)]


def test_other_algorithms_have_no_trellis_to_explain():
    request = example("weather") | {"algorithm": "posterior"}
    assert decode(request, include=["terms"]).terms is None


def test_transitions_with_covariates_are_those_into_each_step():
    slopes = [[[0.0], [2.0]], [[-1.0], [0.5]]]
    model = {"kind": "crf", "transitions": [[0, -1], [-2, 0]]}
    model |= {"transition_covariates": ["wind"], "transition_slopes": slopes}
    model["emission"] = {
        "type": "gaussian",
        "features": ["x"],
        "means": [0, 1],
        "variances": [1, 1],
    }
    wind, x = np.random.default_rng(0).normal(size=(2, 40_000))  # several blocks of matrices
    columns = {"columns": {"x": x, "wind": wind}}
    result = decoders.decode(decoders.load(model), columns, include=["terms", "backpointers"])
    arcs = result.backpointers[1:], np.arange(2)
    expected = (
        np.array(model["transitions"])[arcs] + np.array(slopes)[..., 0][arcs] * wind[1:, None]
    )
    np.testing.assert_allclose(result.terms[1:, :, 0], expected, atol=1e-12)
