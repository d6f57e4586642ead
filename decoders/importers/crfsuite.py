"""CRFsuite's model files, as python-crfsuite and sklearn-crfsuite write them.

The file is read here, since CRFsuite itself lists its weights to six decimals only. It holds a
header, a list of weights, and a table of names each for the labels and the features.
"""

import struct
from pathlib import Path

import numpy as np

from decoders.errors import InvalidModel
from decoders.importers.archives import FilePath
from decoders.model.model import Model, load
from decoders.model.tagging import Scheme

MAGIC = b"lCRF"
# The magic, the file's size, its type and version, three counts, and where three chunks begin.
HEADER = struct.Struct("<4sI4sI3I3I")
# A weight leads to a label: from a feature, or if `is_transition` from the label before.
WEIGHT = np.dtype([("is_transition", "<u4"), ("source", "<u4"), ("label", "<u4"), ("value", "<f8")])


def from_crfsuite(path: FilePath, *, tag_scheme: Scheme | None = None) -> Model:
    """A `crf` with `linear` emissions."""
    data = Path(path).read_bytes()
    if data[:8] != MAGIC + (len(data) % 2**32).to_bytes(4, "little"):
        raise InvalidModel(f"{path} is no CRFsuite model, or it has been cut short.")
    try:
        *_, n_labels, n_features, weights_at, labels_at, features_at = HEADER.unpack_from(data)
        states, features = _names(data, labels_at, n_labels), _names(data, features_at, n_features)
        [count] = struct.unpack_from("<8xI", data, weights_at)
        transitions: dict[str, dict[str, float]] = {i: dict.fromkeys(states, 0.0) for i in states}
        weights: dict[str, dict[str, float]] = {state: {} for state in states}
        for is_transition, source, label, value in np.frombuffer(
            data, WEIGHT, count, weights_at + 12
        ).tolist():
            if is_transition:
                transitions[states[source]][states[label]] = value
            else:
                weights[states[label]][features[source]] = value
    except (struct.error, ValueError, IndexError):
        raise InvalidModel(f"{path} is damaged, or holds a name that is not UTF-8.") from None
    # Without a list of the names, keys that are all numerals would be taken for indices.
    named = {"features": features} if features and all(map(str.isdecimal, features)) else {}
    return load(
        {
            "kind": "crf",
            "states": states,
            "transitions": [list(row.values()) for row in transitions.values()],
            "emission": {"type": "linear", **named, "weights": weights},
            "tag_scheme": tag_scheme,
        }
    )


def _names(data: bytes, start: int, count: int) -> list[str]:
    """The names in a CQDB chunk, by their number. Each is stored after its number and its size."""
    [index] = struct.unpack_from("<20xI", data, start)
    names, left = [], len(data)
    for offset in np.frombuffer(data, "<u4", count, start + index).tolist():
        [size] = struct.unpack_from("<4xI", data, at := start + offset)
        if (left := left - size) < 0:
            raise ValueError("the names overlap")
        names.append(data[at + 8 : at + 7 + size].decode())  # The last byte is a NUL.
    return names
