from itertools import product

import numpy as np
import pytest
import torch
import torchcrf

import decoders
from decoders.importers import from_crf_layer, from_file

RANDOM = np.random.default_rng(0)
SHAPES = {"start_transitions": 3, "transitions": (3, 3), "end_transitions": 3}
LAYER = {name: RANDOM.normal(size=shape).astype(np.float32) for name, shape in SHAPES.items()}
LOGITS = RANDOM.normal(size=(5, 3))
PATHS = np.array(list(product(range(3), repeat=5)))


def scores(start_transitions, transitions, end_transitions):
    """Of every path."""
    moves = transitions[PATHS[:, :-1], PATHS[:, 1:]].sum(axis=1, dtype=float)
    steps = LOGITS[range(5), PATHS].sum(axis=1)
    return moves + steps + start_transitions[PATHS[:, 0]] + end_transitions[PATHS[:, -1]]


def test_scores_every_path_as_the_layer_defines():
    model = from_crf_layer(LAYER, states=["O", "B-X", "I-X"])
    best = decoders.decode(model, LOGITS, include=["log_likelihood"])
    assert best.score == pytest.approx(scores(**LAYER).max())
    assert best.log_likelihood == pytest.approx(np.logaddexp.reduce(scores(**LAYER)))


def test_allennlp_constraints_forbid_outright():
    mask = np.ones((5, 5))
    mask[3, 2] = mask[0, 2] = mask[1, 4] = 0  # no start in 2, no move from 0 to 2, no end in 1
    model = from_crf_layer({"transitions": LAYER["transitions"], "_constraint_mask": mask})
    moved = ((PATHS[:, :-1] == 0) & (PATHS[:, 1:] == 2)).any(axis=1)
    allowed = (PATHS[:, 0] != 2) & ~moved & (PATHS[:, -1] != 1)
    expected = scores(np.zeros(3), LAYER["transitions"], np.zeros(3))[allowed]
    found = decoders.decode(model, LOGITS, include=["log_likelihood"])
    assert found.log_likelihood == pytest.approx(np.logaddexp.reduce(expected))


@pytest.mark.parametrize("name", ["network.npz", "network.safetensors"])
def test_the_layer_is_found_within_a_network(name, tmp_path):
    network = {f"head.crf.{key}": value for key, value in LAYER.items()} | {"lstm.weight": LOGITS}
    if name.endswith("npz"):
        np.savez(tmp_path / name, **network)
    else:
        pytest.importorskip("safetensors.numpy").save_file(network, tmp_path / name)
    assert from_file(tmp_path / name).digest == from_crf_layer(LAYER).digest


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"weight": LOGITS}, "No array is named"),
        ({"a.transitions": LOGITS, "b.transitions": LOGITS}, "one layer only"),
        (LAYER | {"_constraint_mask": np.ones((4, 4))}, "two more rows"),
    ],
)
def test_other_arrays_are_refused(arrays, message):
    with pytest.raises(decoders.InvalidModel, match=message):
        from_crf_layer(arrays)


def test_scores_as_pytorch_crf_does():
    torch.manual_seed(0)
    layer = torchcrf.CRF(9).double().requires_grad_(False)
    for weights in layer.parameters():
        weights.normal_()
    logits = torch.randn(40, 1, 9, dtype=torch.float64)
    mask = torch.ones(40, 1, dtype=torch.bool)
    (path,) = layer.decode(logits, mask)
    best = decoders.decode(from_crf_layer(layer), logits[:, 0], include=["log_likelihood"])
    assert best.path.tolist() == path
    expected = layer(logits, torch.tensor(path)[:, None], mask).item()
    assert best.score - best.log_likelihood == pytest.approx(expected, rel=1e-12)
