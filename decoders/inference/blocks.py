"""Cuts a pass over the steps into blocks, each with its own emission scores and transitions."""

from collections.abc import Iterator
from dataclasses import replace

from decoders.common.arrays import Floats, Ints
from decoders.common.memo import derived
from decoders.common.stopping import may_stop
from decoders.factors.emission_scores import EmissionScores
from decoders.factors.factors import Factors

BLOCK_OPERATIONS = 2**28  # some tens of milliseconds at most


@derived
def steps_of_work(factors: Factors) -> int:
    """The steps after which a pass should look whether it is to stop."""
    return BLOCK_OPERATIONS * 2**20 // factors.size(2**20).pass_operations


def blocks(
    factors: Factors, emissions: EmissionScores, steps: range, slowness: int = 1
) -> Iterator[tuple[int, Factors, Floats, Ints]]:
    """Each block's first step, factors, table and rows. All but the last have an even length.

    b[first + k] is `table[rows[k]]`. Where the transitions have a matrix for each step, matrix k
    leads into step `first + k`. A pass that is slower than a vector kernel gets shorter blocks.
    """
    transitions, first = factors.transitions, steps.start
    span = min(emissions.span, transitions.span, steps_of_work(factors) // slowness + 1) + 1 & -2
    while first < steps.stop:
        may_stop()
        stop = first + span if first + span < steps.stop else steps.stop
        if transitions.per_step:
            factors = replace(factors, transitions=transitions.block(first, stop))
        table, rows = emissions.block(first, stop)
        yield first, factors, table, rows
        first = stop
