"""Looks up feature names. With a dict instead, tagging CoNLL-2000 takes 2.4 times as long."""

import secrets
from collections.abc import Iterable

import numpy as np

from decoders.common.arrays import Array, Ints
from decoders.model.kernels.names import GROUP, add_names, find_names
from decoders.model.observations.steps import UNKNOWN, look_up


class Vocabulary:
    def __init__(self, positions: dict[str, int]) -> None:
        """`positions` counts up from 0."""
        self.positions, count, text = positions, len(positions), _text(list(positions))
        self.seed = secrets.randbits(63) | 1  # so no list of names is slow by design
        self.slots = np.zeros(2 << count.bit_length(), np.int64)
        self.records = np.zeros(len(text) // 8 + 2 * count + 1, np.int64)
        self.plain = len(text) - np.count_nonzero(text) == count + 8
        if self.plain:
            add_names(text, count, self.seed, self.slots, self.records)

    def find(self, names: list[str]) -> Ints:
        """The index of each, or `UNKNOWN`. Anything but a string raises TypeError."""
        text, out = _text(names), np.empty(len(names) + GROUP, np.int64)
        end = find_names(text, self.seed, self.slots, self.records, out)
        if self.plain and end == len(text) - 8:
            return out[:-GROUP]
        return look_up(names, self.positions, UNKNOWN)  # some name holds a zero byte itself


def _text(names: Iterable[str]) -> Array:
    return np.frombuffer("\0".join(names).encode("utf-8", "surrogatepass") + bytes(9), np.uint8)
