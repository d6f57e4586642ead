"""Cuts a pass over the steps into blocks, each with its own emission scores and transitions."""

from collections.abc import Iterator
from dataclasses import replace

from decoders.common.arrays import Floats, Ints
from decoders.common.stopping import may_stop
from decoders.factors.emission_scores import EmissionScores
from decoders.factors.factors import Factors


def blocks(
    factors: Factors, emissions: EmissionScores, steps: range
) -> Iterator[tuple[int, Factors, Floats, Ints]]:
    """Each block's first step, factors, table and rows. All but the last have an even length.

    obs[first + k] is `table[rows[k]]`. Where the transitions have a matrix for each step, matrix k
    leads into step `first + k`.
    """
    transitions = factors.transitions
    span = min(emissions.span, transitions.span) + 1 & -2
    for first in range(steps.start, steps.stop, span):
        may_stop()
        stop = min(first + span, steps.stop)
        if transitions.per_step:
            factors = replace(factors, transitions=transitions.block(first, stop))
        yield first, factors, *emissions.block(first, stop)
