"""A layer's padded tensors, as the arrays that inference takes: the unmasked steps, end to end."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from decoders.common.arrays import LARGEST, Bools, Floats, Ints
from decoders.model.tagging import Tags

UNKNOWN_TAG = -100  # PyTorch's `ignore_index`


def as_floats(tensor: Tensor) -> Floats:
    return tensor.detach().cpu().double().numpy()


class Batch:
    """Sequence n has the rows of `scores` from `offsets[n]` up to `offsets[n + 1]`."""

    def __init__(
        self, emissions: Tensor, mask: Tensor | None, n_tags: int, batch_first: bool
    ) -> None:
        if emissions.dim() != 3 or emissions.size(2) != n_tags:
            axes = "batch, steps" if batch_first else "steps, batch"
            given = tuple(emissions.shape)
            raise ValueError(f"Give emissions of the shape ({axes}, {n_tags}), not {given}.")
        self.shape, self.batch_first = emissions.shape, batch_first
        padded = self._by_sequence("emissions", as_floats(emissions))
        self.kept: Bools = np.ones(padded.shape[:2], bool)
        if mask is not None:
            self.kept = self._by_sequence("mask", mask.cpu().bool().numpy())
        self.offsets: Ints = np.append(0, self.kept.sum(axis=1).cumsum())
        self.scores: Floats = padded[self.kept]
        if not self.scores.max(initial=0) <= LARGEST:
            step = int((self.scores <= LARGEST).all(axis=1).argmin())
            raise ValueError(f"emissions{self._place(step)} holds NaN or a score above 1e100.")

    def labels(self, tags: Tensor) -> Ints:
        """The tag of each unmasked step."""
        labels: Ints = self._by_sequence("tags", tags.cpu().long().numpy())[self.kept]
        wrong = ((labels < 0) | (labels >= self.shape[2])) & (labels != UNKNOWN_TAG)
        if wrong.any():
            step = int(wrong.argmax())
            raise ValueError(
                f"tags{self._place(step)} is {labels[step]}; give 0 to {self.shape[2] - 1}, or "
                f"{UNKNOWN_TAG} where the tag is unknown."
            )
        return labels

    def check_scheme(self, scheme: Tags, labels: Ints, sequence: int) -> None:
        """Refuse the first tag of a sequence that is ill formed, whatever the unknown ones are."""
        states, possible = np.arange(self.shape[2]), scheme.may_start
        may_follow = scheme.may_follow(states[:, None], states)
        first, stop = self.offsets[sequence : sequence + 2]
        for step in range(first, stop):
            possible = possible & ((states == labels[step]) | (labels[step] == UNKNOWN_TAG))
            if not (possible & (scheme.may_end | (step + 1 < stop))).any():
                opening = "start a sequence" if step == first else "follow the tags before it"
                fault = "end a sequence" if possible.any() else opening
                raise ValueError(
                    f"tags{self._place(step)} is {labels[step]}, which under {scheme.scheme!r} "
                    f"cannot {fault}."
                )
            possible = may_follow[possible].any(axis=0)

    def padded(self, rows: Floats) -> Tensor:
        """A row for each unmasked step, in the shape of the emissions, with 0 under the mask."""
        table = np.zeros(self.shape)
        self._by_sequence("emissions", table)[self.kept] = rows
        return torch.from_numpy(table)

    def _by_sequence(self, name: str, array: Any) -> Any:
        """A view whose first axis is the sequence."""
        if array.shape != (expected := tuple(self.shape[: 3 if name == "emissions" else 2])):
            raise ValueError(f"Give {name} of the shape {expected}, not {array.shape}.")
        return array if self.batch_first else array.swapaxes(0, 1)

    def _place(self, step: int) -> list[int]:
        """An unmasked step's index in the caller's tensors."""
        place: list[int] = np.argwhere(self.kept)[step].tolist()
        return place if self.batch_first else place[::-1]
