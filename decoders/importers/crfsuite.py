"""CRFsuite's model files, as python-crfsuite and sklearn-crfsuite write them."""

from pathlib import Path
from typing import Any

from decoders.errors import InvalidModel
from decoders.importers.archives import FilePath, head, optional
from decoders.model.model import Model, load
from decoders.model.tagging import Scheme

MAGIC = b"lCRF"


def from_crfsuite(path: FilePath, *, tag_scheme: Scheme | None = None) -> Model:
    """A `crf` with `linear` emissions. CRFsuite gives its weights to six decimals."""
    dump = _dump(Path(path))
    states = list(dump.labels)
    weights: dict[str, dict[str, float]] = {state: {} for state in states}
    for (feature, state), weight in dump.state_features.items():
        weights[state][feature] = weight
    return load(
        {
            "kind": "crf",
            "states": states,
            "transitions": [[dump.transitions.get((i, j), 0.0) for j in states] for i in states],
            "emission": {"type": "linear", "weights": weights},
            "tag_scheme": tag_scheme,
        }
    )


def _dump(path: Path) -> Any:
    # The header holds the file's size. CRFsuite does not check it, and crashes on a short file.
    if head(path, 8) != MAGIC + (path.stat().st_size % 2**32).to_bytes(4, "little"):
        raise InvalidModel(f"{path} is no CRFsuite model, or it has been cut short.")
    tagger = optional("pycrfsuite", "crfsuite").Tagger()
    try:
        with tagger.open(str(path)):
            return tagger.info()
    except (ValueError, AttributeError, AssertionError):
        raise InvalidModel(
            f"python-crfsuite cannot list the weights in {path}. That happens where the file is "
            "damaged, or a feature's or label's name is empty or holds a line break."
        ) from None
