import json
import pickle
from pathlib import Path

import numpy as np

from tests.support.command import output, refusal


def test_a_layer_gets_its_names_and_scheme():
    np.savez("layer.npz", transitions=np.eye(2))
    model = json.loads(output("import", "layer.npz", "--states", "O,I-X", "--tag-scheme", "iob1"))
    assert (model["states"], model["tag_scheme"]) == (["O", "I-X"], "iob1")
    assert model["transitions"] == [[1, 0], [0, 1]]


def test_a_pickle_is_refused():
    Path("model.pkl").write_bytes(pickle.dumps({}))
    assert "pickles are never read" in refusal("import", "model.pkl")


def test_too_many_names_are_traced_to_their_option():
    ends = {"start_transitions": np.zeros(2), "end_transitions": np.zeros(2)}
    np.savez("layer.npz", transitions=np.zeros((2, 2)), **ends)
    assert "layer.npz with --states: " in refusal("import", "layer.npz", "--states", "a,b,c")
