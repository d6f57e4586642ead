"""The CRF layers of pytorch-crf and AllenNLP, which hold the weights between tags."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from decoders.common.arrays import Array
from decoders.errors import InvalidModel, quoted
from decoders.importers.archives import Archive, opened
from decoders.model.model import Model, load
from decoders.model.tagging import Scheme

FIELDS = {"initial": "start_transitions", "transitions": "transitions", "final": "end_transitions"}
MASK = "_constraint_mask"


def from_crf_layer(
    source: Any, *, states: Sequence[str] | None = None, tag_scheme: Scheme | None = None
) -> Model:
    """A `crf` whose observations are the network's logits.

    `source` is the layer, its `state_dict()`, or an .npz or safetensors file of that. The layer
    may also lie within a whole network's, under a prefix such as `crf.`.
    """
    with opened(source.state_dict() if hasattr(source, "state_dict") else source) as kept:
        prefix = _prefix(kept)
        held = {field: prefix + name for field, name in FIELDS.items()}
        weights = {field: kept.array(name) for field, name in held.items() if name in kept.names}
        if prefix + MASK in kept.names:
            weights = _constrained(weights, kept.array(prefix + MASK))
    named = {"states": states, "tag_scheme": tag_scheme}
    return load({"kind": "crf", **named, **weights, "emission": {"type": "log_scores"}})


def _prefix(kept: Archive) -> str:
    found = [name for name in kept.names if name.rpartition(".")[2] == "transitions"]
    if not found:
        raise InvalidModel("No array is named 'transitions', as a CRF layer's weights are.")
    if found[1:]:
        raise InvalidModel(f"Save one layer only, not {quoted(found[0])} and {quoted(found[1])}.")
    return found[0].removesuffix("transitions")


def _constrained(weights: dict[str, Array], mask: Array) -> dict[str, Array]:
    """Forbid what AllenNLP's mask does. After the Q tags, it has one for the start and the end."""
    try:
        allowed = {"initial": mask[-2, :-2], "transitions": mask[:-2, :-2], "final": mask[:-2, -1]}
        return {name: np.where(allowed[name], weights.get(name, 0.0), -np.inf) for name in FIELDS}
    except (IndexError, ValueError, TypeError):
        raise InvalidModel(f"Give {MASK!r} two more rows and columns than 'transitions'.") from None
