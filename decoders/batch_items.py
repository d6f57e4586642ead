"""The two forms of a batch, ragged and padded, as one list of items."""

from collections.abc import Sized
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from decoders.arrays import Bools, is_packed, numbers, unpack, unwrap
from decoders.errors import OBSERVATIONS, REQUEST, StatepathError, hint, pointer_to, quoted

FIELDS = frozenset({"observations", "allowed_states", "step_transitions", "id"})


@dataclass(slots=True)
class Item:
    index: int
    observations: Any = ()
    steps: int = 0
    kept: Bools | None = None  # its row of the mask, if the batch is padded
    allowed_states: Any = None
    step_transitions: Any = None
    fault: StatepathError | None = None

    @property
    def plain(self) -> bool:
        return self.fault is self.allowed_states is self.step_transitions is None

    def locate(self, error: StatepathError) -> StatepathError:
        """Point an error about this sequence into the batch. `step` still counts decoded steps."""
        if self.kept is None:
            return error.within(pointer_to("sequences", self.index))
        step = [] if error.step is None else [int(np.flatnonzero(self.kept)[error.step])]
        error.pointer = pointer_to("observations", self.index, *step)
        return error


def items_of(sequences: Any, observations: Any, mask: Any) -> list[Item]:
    if observations is mask is None and sequences is not None:
        sequences = unwrap(sequences, REQUEST.at("sequences"))
        if not isinstance(sequences, list | tuple | np.ndarray):
            raise REQUEST.at("sequences").refuse(f"Give a list, not {quoted(sequences)}.")
        return [_ragged(index, given) for index, given in enumerate(sequences)]
    if sequences is not None or observations is None or mask is None:
        raise REQUEST.refuse("Give either 'sequences', or padded 'observations' with a 'mask'.")
    return _padded(unwrap(observations, REQUEST.at("observations")), mask)


def _ragged(index: int, given: Any) -> Item:
    item = Item(index, given)
    try:
        if isinstance(given, dict) and not is_packed(given):
            _check_fields(given)
            item.observations = given["observations"]
            item.allowed_states = given.get("allowed_states")
            item.step_transitions = given.get("step_transitions")
        if is_packed(item.observations):
            item.observations = unpack(item.observations, OBSERVATIONS)
        if not isinstance(item.observations, Sized) or getattr(item.observations, "ndim", 1) < 1:
            raise OBSERVATIONS.refuse(f"Give a list of steps, not {quoted(item.observations)}.")
        item.steps = len(item.observations)
    except StatepathError as error:
        item.fault = item.locate(error)
    return item


def _check_fields(given: dict[Any, Any]) -> None:
    if not given.keys() <= FIELDS:
        name = next(key for key in given if key not in FIELDS)
        detail = f"There is no field {quoted(name)}; {hint(name, sorted(FIELDS))}"
        raise REQUEST.at(str(name)).refuse(detail)
    if "observations" not in given:
        raise REQUEST.at("observations").refuse("Add the required field 'observations'.")


def _padded(observations: Any, mask: Any) -> list[Item]:
    if not isinstance(observations, list | tuple | np.ndarray):
        raise REQUEST.at("observations").refuse("Give a list of padded sequences: B×T×….")
    flags = numbers(unwrap(mask, REQUEST.at("mask")), booleans=True)
    if flags is not None and flags.shape == (0,):
        flags = flags.reshape(0, 0)
    if flags is None or flags.ndim != 2 or not ((flags == 0) | (flags == 1)).all():
        raise REQUEST.at("mask").refuse("Give a B×T table of zeros and ones as the mask.")
    if len(flags) != len(observations) or (len(flags) and not flags.size):
        detail = (
            f"Give the mask a row of one step or more for each of {len(observations)} sequences."
        )
        raise REQUEST.at("mask").refuse(detail)
    kept = flags == 1
    counts = kept.sum(axis=1).tolist()
    return [
        _masked(i, *parts) for i, parts in enumerate(zip(observations, kept, counts, strict=True))
    ]


def _masked(index: int, row: Any, kept: Bools, steps: int) -> Item:
    item = Item(index, steps=steps, kept=kept)
    if not isinstance(row, list | tuple | str | np.ndarray) or len(row) != len(kept):
        item.fault = item.locate(REQUEST.refuse(f"Give {len(kept)} steps, as the mask has."))
    elif isinstance(row, np.ndarray):
        item.observations = row.compress(kept, axis=0)
    else:
        steps_kept = compress(row, kept.tolist())
        item.observations = "".join(steps_kept) if isinstance(row, str) else list(steps_kept)
    return item
