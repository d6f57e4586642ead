"""The probability that a span occurs with exactly its bounds: a run of one label, or an entity.

A span has a group of member states. Member j carries on from member i if i is open and j continues;
every other move cuts. So the span is a cut, steps that carry on, and another cut. The recursion of
`summing` is run over its members alone, from the forward masses at one end to the backward masses at
the other. That takes time in proportion to the span's length, so all spans take one pass.
"""

import math
from typing import NamedTuple

from decoders.kernels.arcs import Arcs, move
from decoders.kernels.jit import (
    Floats1,
    Floats2,
    Floats3,
    Ints1,
    OutFloats1,
    OutFloats2,
    inline,
    kernel,
)


class Masses(NamedTuple):
    """The T×Q tables of both passes; obs[t] is `table[rows[t]]` times `scales[t]`."""

    logs: bool
    enters: Floats2
    leaves: Floats2
    enters_backward: Floats2
    leaves_backward: Floats2
    marginals: Floats2
    table: Floats2
    rows: Ints1
    scales: Floats1


class Groups(NamedTuple):
    """Group g has the states in `members[offsets[g] : offsets[g + 1]]`."""

    offsets: Ints1
    members: Ints1
    opens: Ints1  # for each state, 1 or 0
    continues: Ints1


@inline
def _log(masses: Masses, mass: float) -> float:
    return mass if masses.logs else math.log(mass)


@inline
def _add(left: float, right: float) -> float:
    low, high = min(left, right), max(left, right)
    return high + math.log1p(math.exp(low - high)) if low > -math.inf else high


@inline
def _without(whole: float, part: float) -> float:
    return whole + math.log1p(-math.exp(part - whole)) if part < whole else -math.inf


@kernel
def span_probabilities(
    masses: Masses,
    arcs: Arcs,
    lengths: Floats3,
    groups: Groups,
    kinds: Ints1,
    starts: Ints1,
    ends: Ints1,
    work: OutFloats2,
    probabilities: OutFloats1,
) -> None:
    """Span n is of group `kinds[n]`. A chain has segments of one step, whose `lengths` are 0.

    `work` has a row of D + 2 cells for each member of the largest group: the log masses of its
    running segments by age, and then those of leaving it at even and at odd steps.
    """
    steps, longest = len(masses.rows), lengths.shape[2]
    for n in range(len(kinds)):
        start, end = starts[n], ends[n]
        members = groups.members[groups.offsets[kinds[n]] : groups.offsets[kinds[n] + 1]]
        for m, i in enumerate(members):
            before = _log(masses, masses.leaves[start - 1, i]) if start else -math.inf
            work[m, longest + (~start & 1)] = before

        for t in range(start, end):
            old, new = longest + (~t & 1), longest + (t & 1)
            for m, j in enumerate(members):
                enter = leave = -math.inf
                if not groups.continues[j]:  # a cut lies before it, inside a segment too
                    work[m, new] = _log(masses, masses.leaves[t, j]) if t == start else leave
                    continue
                for k, i in enumerate(members):
                    if groups.opens[i] and work[k, old] > -math.inf:
                        enter = _add(enter, work[k, old] + move(arcs, t - 1, i, j))
                if t == start:
                    enter = _without(_log(masses, masses.enters[t, j]), enter)
                obs = _log(masses, masses.table[masses.rows[t], j]) + _log(masses, masses.scales[t])
                for age in range(min(t - start, longest - 1), -1, -1):
                    work[m, age] = (work[m, age - 1] if age else enter) + obs
                    length = lengths[2 * (t == steps - 1) + (age < t), j, age]
                    leave = _add(leave, work[m, age] + length)
                work[m, new] = leave

        probability = 0.0
        for m, i in enumerate(members):
            leave = work[m, longest + (~end & 1)]
            if end - start == 1 and not groups.continues[i]:
                probability += masses.marginals[start, i]
            else:
                probability += math.exp(
                    min(leave + _log(masses, masses.enters_backward[end - 1, i]), 0.0)
                )
            for j in members:
                if end < steps and groups.opens[i] and groups.continues[j] and leave > -math.inf:
                    onward = move(arcs, end - 1, i, j) + _log(
                        masses, masses.leaves_backward[end, j]
                    )
                    probability -= math.exp(min(leave + onward, 0.0))
        probabilities[n] = min(max(probability, 0.0), 1.0)
