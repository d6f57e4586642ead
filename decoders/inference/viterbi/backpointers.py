"""Viterbi's table of choices: int16 cells, or pairs of them as int32 where it is `wide`."""

import numpy as np

from decoders.simd.jit import OutInts1, OutShorts1, inline
from decoders.simd.lanes import item, store, word
from decoders.simd.vector import Vector


@inline
def record(choices: OutShorts1, wide: bool, at: int, vector: Vector) -> None:
    """Spare lanes spill into the next row, which is written later."""
    if wide:
        store(choices.view(np.int32), at, vector)
    else:
        store(choices, at, vector)


@inline
def recall(choices: OutShorts1, wide: bool, at: int) -> int:
    choice: int = item(choices.view(np.int32), at) if wide else item(choices, at)
    return choice


@inline
def lengths_at(choices: OutShorts1, wide: bool) -> int:
    """Where the best lengths of a semi-Markov model begin: in the second half."""
    return len(choices) // (4 if wide else 2)


@inline
def trace(
    choices: OutShorts1,
    wide: bool,
    states: int,
    semi_markov: bool,
    begin: int,
    end: int,
    state: int,
    path: OutInts1,
) -> None:
    """Follow the choices back from `state` at the last step."""
    t, lengths, segmentation = end - 1, lengths_at(choices, wide), len(path) // 2
    while t > begin and states <= 4 and not semi_markov:
        # A row fits one word, whose load need not wait for the state.
        path[t], row = state, word(choices, t * states)
        state = row >> (16 * state & 63) & 0xFFFF
        t -= 1
    while t >= begin:
        if semi_markov:
            length = recall(choices, wide, lengths + t * states + state)
            path[segmentation + t] = length
            for _ in range(length - 1):
                path[t], path[segmentation + t - 1] = state, 0
                t -= 1
        path[t] = state
        state = recall(choices, wide, t * states + state)
        t -= 1
