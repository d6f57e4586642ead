import pickle
import zipfile

import numpy as np
import pytest
import safetensors.torch
import torch

import decoders
from decoders.importers import from_crf_layer, from_file


class Witness:
    """Leaves a mark when it is unpickled."""

    def __reduce__(self):
        return print, ("unpickled",)


def test_nothing_is_unpickled(tmp_path, capsys):
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(Witness()))
    with zipfile.ZipFile(tmp_path / "model.pt", "w") as checkpoint:
        checkpoint.writestr("model/data.pkl", pickle.dumps(Witness()))
    np.savez(tmp_path / "model.npz", transitions=np.array([Witness()]))
    for name, message in {"pkl": "never read", "pt": "never read", "npz": "float32"}.items():
        with pytest.raises(decoders.InvalidModel, match=message):
            from_file(tmp_path / f"model.{name}")
    assert not capsys.readouterr().out


def test_an_option_of_another_importer_is_refused(tmp_path):
    np.savez(tmp_path / "layer.npz", transitions=np.eye(2))
    assert from_file(tmp_path / "layer.npz", states=["a", "b"], symbols=None).states == ("a", "b")
    with pytest.raises(decoders.InvalidRequest, match=r"'symbols'.*a CRF layer"):
        from_file(tmp_path / "layer.npz", symbols=["x"])


@pytest.mark.parametrize("form", ["npz", "safetensors"])
def test_a_damaged_file_gives_a_model_or_a_message(form, tmp_path):
    path, random = tmp_path / f"layer.{form}", np.random.default_rng(0)
    if form == "npz":
        np.savez_compressed(path, transitions=np.eye(3))
    else:
        pytest.importorskip("safetensors.numpy").save_file({"transitions": np.eye(3)}, path)
    whole, refused = path.read_bytes(), 0
    for _ in range(200):
        data = bytearray(whole)
        data[random.integers(len(data))] = random.integers(256)
        path.write_bytes(data[: random.choice([len(data), random.integers(len(data))])])
        try:
            assert from_file(path).n_states == 3
        except decoders.InvalidModel:
            refused += 1
    assert refused > 100


def test_bfloat16_weights_are_taken(tmp_path):
    weights = {"transitions": torch.tensor([[0.5, -3], [1e20, 0]], dtype=torch.bfloat16)}
    safetensors.torch.save_file(weights, tmp_path / "layer.safetensors")
    for model in from_file(tmp_path / "layer.safetensors"), from_crf_layer(weights):
        assert model.document()["transitions"] == weights["transitions"].tolist()
