import numpy as np
import pytest
import torch

import decoders

TAGGER = decoders.load({"kind": "crf", "states": ["a", "b"], "emission": {"type": "log_scores"}})
SCORES = [[1.0, 0.0], [0.5, 2.0], [-4.0, -3.0]]  # exact in every type


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32, torch.float64])
def test_a_tensor_of_any_float_type_is_taken_with_its_gradient(dtype):
    logits = torch.tensor(SCORES, dtype=dtype, requires_grad=True)
    (padded,) = decoders.decode_batch(TAGGER, observations=logits[None], mask=torch.ones(1, 3))
    for result in (
        decoders.decode(TAGGER, logits),
        *decoders.decode_batch(TAGGER, [logits]),
        padded,
    ):
        assert (result.path.tolist(), result.score) == ([0, 1, 1], 0.0)


def test_a_models_tables_may_be_parameters():
    weights = torch.nn.Parameter(torch.tensor(SCORES[:2], dtype=torch.bfloat16))
    model = decoders.load(TAGGER.document() | {"transitions": weights})
    assert model.document()["transitions"] == SCORES[:2]


@pytest.mark.parametrize("shape", [0, (0, 2)])
def test_an_empty_array_of_flags_is_an_empty_sequence(shape):
    assert decoders.decode(TAGGER, np.zeros(shape, bool)).path.size == 0
