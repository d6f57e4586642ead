"""Forward-backward on a few steps, where the bookkeeping of `passes` would outlast the sums.

It is the whole algorithm in small: α, then β on the same scales, and γ ∝ α · β.
"""

import numpy as np

from decoders.inference.forward_backward.layout import layout_of, scalable, scores_of
from decoders.inference.forward_backward.narrow import is_narrow, sum_narrow_paths
from decoders.inference.forward_backward.posteriors import Posteriors, SumTask
from decoders.inference.forward_backward.recursion import (
    FRESH,
    LEAST,
    LOG_LIKELIHOOD,
    NO_TALLY,
    Recorded,
    Tally,
    new_work,
    sum_paths,
)
from decoders.inference.forward_backward.semiring import AMPLE, NO_MASSES
from decoders.inference.forward_backward.smoothing import normalise

FEW_STEPS, MOST_STATES = 64, 64
MARGINALS, NOT_RECORDED = frozenset({"marginals"}), Recorded()


def at_once(task: SumTask) -> Posteriors | None:
    """A chain's marginals. None for other tasks, and where the first check of `underflow` fails."""
    factors, emissions, offsets, wanted, _ = task
    steps, states = emissions.steps, factors.n_states
    if not (0 < steps < FEW_STEPS and states <= MOST_STATES and MARGINALS.issuperset(wanted)):
        return None
    if factors.transitions.per_step or factors.durations or not scalable(factors):
        return None
    forward, scores = (
        layout_of(factors, False, False),
        scores_of(emissions, range(steps), False, None),
    )
    alpha, outcomes = np.empty((1, (steps + 1) * states)), FRESH.repeat(len(offsets) - 1, axis=0)
    work, scales, narrow = new_work(False, states, 0), np.empty(steps), is_narrow(forward)
    shared = scores, offsets[:-1], offsets[1:], work, 0.0, scales, outcomes
    (sum_narrow_paths if narrow else sum_paths)(forward, *shared, Recorded(leaving=alpha), NO_TALLY)
    if not all(row[LEAST] >= AMPLE for row in outcomes.tolist()):
        return None
    found = Posteriors(task, outcomes[:, LOG_LIKELIHOOD], np.empty((steps, states)))
    if wanted and narrow:  # that kernel writes γ itself
        tally = Tally(alpha, NO_TALLY.weights, found.marginals.reshape(-1), NO_TALLY.counts)
        sum_narrow_paths(layout_of(factors, False, True), *shared, NOT_RECORDED, tally)
    elif wanted:
        beta = np.empty((1, steps * states))
        sum_paths(layout_of(factors, False, True), *shared, Recorded(entering=beta), NO_TALLY)
        normalise(False, alpha, beta, False, found.marginals, NO_MASSES)
    return found
