"""The states of a fit, and the labels of all its sequences as indices into them."""

import math
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from decoders.common.arrays import Ints, unwrap_column
from decoders.common.limits import Limits
from decoders.errors import REQUEST, InvalidRequest, StatepathError, hint, quoted
from decoders.learning.request import FitRequest
from decoders.model.tables.axes import Axis
from decoders.model.tagging import Tags

Label = str | int
UNKNOWN, STRANGER = -1, -2  # in place of an index: for no label, and for one that is no state


@dataclass(frozen=True)
class LabelReader:
    request: FitRequest
    lengths: Ints  # the steps of each sequence
    limits: Limits

    def read(self) -> tuple[Axis, Ints | None]:
        if all(sequence.labels is None for sequence in self.request.sequences):
            return self._states([]), None
        distinct, codes = self._distinct()
        named = [label for label in distinct if label is not None]
        states = self._states(named)
        if not named:
            return states, None
        indices = np.array([_index(label, states) for label in distinct], np.int64)[codes]
        if indices.min() == STRANGER:
            label = distinct[codes[step := int(indices.argmin())]]
            advice = hint(label, states.names) if states.names else f"use 0 to {states.size - 1}."
            raise refusal(self.lengths, step, f"There is no state {quoted(label)}; {advice}")
        if self.request.tag_scheme:
            self._check_tags(indices, states)
        return states, indices

    def _distinct(self) -> tuple[list[Label | None], Ints]:
        """The labels that occur, and each step's index into them."""
        parts = [part for index in range(len(self.lengths)) if len(part := self._part(index))]
        if all(isinstance(part, np.ndarray) for part in parts):
            values, codes = np.unique(np.concatenate(parts, dtype=np.int64), return_inverse=True)
            return values.tolist(), codes
        cells = list(chain.from_iterable(parts))
        if odd := {kind for kind in set(map(type, cells)) if not _is_label(kind)}:
            for step, cell in enumerate(cells):
                if isinstance(cell, float) and math.isnan(cell):
                    cells[step] = None
                elif type(cell) in odd:
                    wanted = "Give a state's name, its index or null as each label"
                    raise refusal(self.lengths, step, f"{wanted}, not {quoted(cell)}.")
        code = {label: index for index, label in enumerate(dict.fromkeys(cells))}
        distinct = [label.item() if isinstance(label, np.generic) else label for label in code]
        return distinct, np.fromiter(map(code.__getitem__, cells), np.int64, len(cells))

    def _part(self, index: int) -> Any:
        """One sequence's labels, as a flat array of integers or as plain values."""
        place, steps = REQUEST.at("sequences", index, "labels"), self.lengths[index]
        part = unwrap_column(self.request.sequences[index].labels, place)
        if part is None:
            return [None] * steps
        if isinstance(part, np.ndarray) and part.dtype.kind == "f" and part.ndim == 1:
            # A data frame holds integers with gaps as floats.
            part = [int(cell) if cell.is_integer() else cell for cell in part.tolist()]
        if isinstance(part, np.ndarray) and (part.dtype.kind not in "iu" or part.ndim > 1):
            part = part.tolist()
        if not isinstance(part, list | tuple | str | np.ndarray):
            raise place.refuse(f"Give a list of labels, not {quoted(part)}.")
        if len(part) != steps:
            raise place.refuse(f"Give {steps} labels, one for each observation, not {len(part)}.")
        return part

    def _states(self, labels: list[Label]) -> Axis:
        names, size = self.request.states, self.request.size
        if names is None and any(isinstance(label, str) for label in labels):
            names = sorted(set(map(str, labels)))
        if names and size not in (None, len(names)):
            detail = f"Remove 'n_states', or list all 'states': {len(names)} are named."
            raise REQUEST.at("n_states").refuse(detail)
        if not (names or size or labels):
            detail = "Add 'labels' to the sequences, or give 'n_states'."
            raise REQUEST.at("n_states").refuse(detail)
        size = len(names) if names else size or max(0, *map(int, labels)) + 1
        self.limits.check("dense_states", min(size, 2**63), "The number of states to fit is")
        return Axis.named("state", names, REQUEST.at("states")) if names else Axis("state", size)

    def _check_tags(self, path: Ints, states: Axis) -> None:
        assert self.request.tag_scheme
        tags, ends = Tags(self.request.tag_scheme, states.names), self.lengths.cumsum()
        firsts, lasts = (ends - self.lengths)[self.lengths > 0], ends[self.lengths > 0] - 1
        led = tags.may_follow(before := np.roll(path, 1), path) | (before == UNKNOWN)
        led[firsts] = tags.may_start[path[firsts]]
        sound = led.copy()
        sound[lasts] &= tags.may_end[path[lasts]]
        sound |= path == UNKNOWN
        if not sound[step := int(sound.argmin())]:
            fault = "end a sequence" if led[step] else "start a sequence"
            if not led[step] and step not in firsts:
                fault = f"follow {states.label(path[step - 1])}"
            detail = f"Under {tags.scheme!r}, {states.label(path[step])} cannot {fault}."
            raise refusal(self.lengths, step, f"{detail} Mend the label, or the 'tag_scheme'.")


def refusal(lengths: Ints, step: int, detail: str) -> StatepathError:
    """The error for the label at this step of the concatenation of sequences of these lengths."""
    index = int(lengths.cumsum().searchsorted(step, "right"))
    step -= int(lengths[:index].sum())
    return InvalidRequest(detail, path=("sequences", index, "labels", step), step=step)


def _is_label(kind: type) -> bool:
    return kind is not bool and issubclass(kind, str | int | np.integer | None)


def _index(label: Label | None, states: Axis) -> int:
    """Where any state is named by a numeral, integers are names."""
    if label is None:
        return UNKNOWN
    if isinstance(label, str) or states.has_numerals:
        return states.positions.get(str(label), STRANGER)
    return label if 0 <= label < states.size else STRANGER
