"""A layer's padded tensors, as the arrays that inference takes: the unmasked steps, end to end."""

import numpy as np
import torch
from torch import Tensor

from decoders.common.arrays import LARGEST, Floats, Ints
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
        self.shape = emissions.shape
        self.precision = torch.promote_types(emissions.dtype, torch.float32)
        places = np.arange(self.shape[:2].numel()).reshape(self.shape[:2])
        kept = np.ones(places.shape, bool) if mask is None else self._array("mask", mask) != 0
        places, kept = (places, kept) if batch_first else (places.T, kept.T)
        self.rows: Ints = places[kept]  # where each step is, with the first two axes flattened
        self.offsets: Ints = np.append(0, kept.sum(axis=1).cumsum())
        table = emissions.detach().cpu().flatten(0, 1)
        self.scores = as_floats(table.index_select(0, torch.from_numpy(self.rows)))
        if not self.scores.max(initial=0) <= LARGEST:
            step = int((self.scores <= LARGEST).all(axis=1).argmin())
            raise ValueError(f"emissions{self._place(step)} holds NaN or a score above 1e100.")

    def labels(self, tags: Tensor) -> Ints:
        """The tag of each unmasked step."""
        labels: Ints = self._array("tags", tags).take(self.rows)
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
        table = torch.zeros(self.shape, dtype=self.precision)
        values = torch.from_numpy(rows).to(self.precision)
        table.view(-1, self.shape[2]).index_copy_(0, torch.from_numpy(self.rows), values)
        return table

    def _array(self, name: str, tensor: Tensor) -> Ints:
        if tensor.shape != self.shape[:2]:
            shapes = f"{tuple(self.shape[:2])}, not {tuple(tensor.shape)}"
            raise ValueError(f"Give {name} of the shape {shapes}.")
        return tensor.cpu().long().numpy()

    def _place(self, step: int) -> list[int]:
        """An unmasked step's index in the caller's tensors."""
        return list(divmod(int(self.rows[step]), self.shape[1]))
