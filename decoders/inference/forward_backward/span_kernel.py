"""The probability that a span occurs with exactly its bounds: a run of one label, or an entity.

A span has a group of member states. Member j carries on from member i if i is open and j continues;
every other move cuts. So the span is a cut, steps that carry on, and another cut. The recursion of
`driver` is run over its members alone, from the forward masses at one end to the backward
masses at the other. That takes time by the span's length, so all spans together take one pass.
"""

import math
from typing import NamedTuple

from decoders.inference.arcs import Arcs, move
from decoders.simd.jit import (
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


@kernel
def span_probabilities(
    masses: Masses,
    arcs: Arcs,
    lengths: Floats3,
    groups: Groups,
    kinds: Ints1,
    starts: Ints1,
    ends: Ints1,
    ages: OutFloats2,
    leaves: OutFloats2,
    probabilities: OutFloats1,
) -> None:
    """Span n is of group `kinds[n]`. A chain has segments of one step, whose `lengths` are 0.

    For each member of a group, `ages` takes the log masses of its D running segments, and `leaves`
    those of leaving it at even and at odd steps.
    """
    steps, longest = len(masses.rows), lengths.shape[2]
    for n in range(len(kinds)):
        start, end = starts[n], ends[n]
        members = groups.members[groups.offsets[kinds[n]] : groups.offsets[kinds[n] + 1]]
        for m, i in enumerate(members):
            leaves[~start & 1, m] = _at(masses, masses.leaves, start - 1, i) if start else -math.inf

        for t in range(start, end):
            old, new, scale = leaves[~t & 1], leaves[t & 1], _log(masses, masses.scales[t])
            for m, j in enumerate(members):
                enter = new[m] = -math.inf
                if not groups.continues[j]:  # a cut always lies before it, inside a segment too
                    if t == start:
                        new[m] = _at(masses, masses.leaves, t, j)
                    continue
                for k, i in enumerate(members):
                    if groups.opens[i] and old[k] > -math.inf:
                        enter = _add(enter, old[k] + move(arcs, t - 1, i, j))
                if t == start:  # all that enters, but for what carries on
                    enter = _without(_at(masses, masses.enters, t, j), enter)
                obs = _at(masses, masses.table, masses.rows[t], j) + scale
                for age in range(min(t - start, longest - 1), -1, -1):
                    ages[m, age] = (ages[m, age - 1] if age else enter) + obs
                    length = lengths[2 * (t == steps - 1) + (age < t), j, age]
                    new[m] = _add(new[m], ages[m, age] + length)
        probabilities[n] = _then_cut(masses, arcs, groups, members, start, end, leaves[~end & 1])


@inline
def _then_cut(
    masses: Masses, arcs: Arcs, groups: Groups, members: Ints1, start: int, end: int, last: Floats1
) -> float:
    """The probability of all that follows the span's `last` masses, but for what carries on."""
    probability = 0.0
    for m, i in enumerate(members):
        if end - start == 1 and not groups.continues[i]:  # its segment need not end here
            probability += masses.marginals[start, i]
        else:
            probability += _exp(last[m] + _at(masses, masses.enters_backward, end - 1, i))
        if end < len(masses.rows) and groups.opens[i] and last[m] > -math.inf:
            for j in members:
                if groups.continues[j]:
                    onward = _at(masses, masses.leaves_backward, end, j)
                    probability -= _exp(last[m] + move(arcs, end - 1, i, j) + onward)
    return min(max(probability, 0.0), 1.0)


@inline
def _log(masses: Masses, mass: float) -> float:
    return mass if masses.logs else math.log(mass)


@inline
def _at(masses: Masses, table: Floats2, row: int, state: int) -> float:
    return _log(masses, table[row, state])


@inline
def _exp(log_probability: float) -> float:
    return math.exp(min(log_probability, 0.0))


@inline
def _add(left: float, right: float) -> float:
    low, high = min(left, right), max(left, right)
    return high + math.log1p(math.exp(low - high)) if low > -math.inf else high


@inline
def _without(whole: float, part: float) -> float:
    return whole + math.log1p(-math.exp(part - whole)) if part < whole else -math.inf
