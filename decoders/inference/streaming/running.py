"""Moves a semi-Markov sweep's running segments between its rings and a plain table.

    running[l - 1][j] = enter[s][j] + obs[s..t][j]      at the last step t, where s = t - l + 1

The rings' layout depends on the processor's vector width; the table's does not.
"""

import math

from decoders.inference.viterbi.semi_markov import GAINS, LEAD, Windows
from decoders.simd.jit import Floats1, Floats2, Floats3, OutFloats1, OutFloats2, inline, kernel
from decoders.simd.lanes import item, load, load_some, store, store_some
from decoders.simd.vector import LANES


@inline
def _cell(slots: int, at: int, start: int) -> int:
    """Where the panel of state `at` keeps the segments that began at step `start`."""
    return at * (slots + 1) + (1 + -start % slots if start else 0) * LANES


@kernel
def fill_rings(running: Floats2, steps: int, rings: OutFloats1, slots: int) -> None:
    ages, states = running.shape
    for at in range(0, states, LANES):
        for age in range(ages):
            scores = load_some(running, age * states + at, states - at, -math.inf)
            store(rings, _cell(slots, at, steps - 1 - age), scores)


@kernel
def read_rings(
    rings: Floats1, slots: int, steps: int, windows: Windows, lengths: Floats3, running: OutFloats2
) -> int:
    """Read the segments that may yet lie on the best path. The longest one's length is returned.

    The sweep only drops a start once it is beaten in a whole panel. Each one that stays would keep
    its steps unsettled, so here each is held against the newest, and the best, of those after it.
    """
    ages, states = running.shape
    for at in range(0, states, LANES):
        for age in range(ages):
            scores = load(rings, _cell(slots, at, steps - 1 - age))
            store_some(running, age * states + at, states - at, scores)
    longest = 0
    for state in range(states):
        leader = 0
        for age in range(ages):
            if item(running, age * states + state) == -math.inf:
                continue
            if _hopeless(running, state, age, leader, age == steps - 1, windows, lengths):
                running[age, state] = -math.inf
            else:
                leader = age if running[age, state] > running[leader, state] else leader
                longest = max(longest, age + 1)
    return longest


@inline
def _hopeless(
    running: Floats2,
    state: int,
    age: int,
    leader: int,
    opening: bool,
    windows: Windows,
    lengths: Floats3,
) -> bool:
    """Whether a segment cannot end, or trails a younger one wherever the two may end."""
    tables, _, longest = windows
    panel, lane = divmod(state, LANES)
    gains = GAINS * len(tables) // (GAINS + 1) + panel * longest * LANES + lane
    for rival in (0, leader):
        gain = -math.inf
        if opening:  # it has its own table, for which no bounds are kept
            for more in range(longest - age):
                if lengths[0, state, age + more] > -math.inf:
                    gain = max(
                        gain, lengths[0, state, age + more] - lengths[1, state, rival + more]
                    )
        else:
            gain = item(tables, gains + (age - rival) * LANES)
        ahead = running[rival, state] if rival < age else -math.inf
        if not running[age, state] + gain > ahead - LEAD * abs(ahead) - LEAD:
            return True
    return False
