"""Forward-backward on a short chain, where the bookkeeping of `passes` would outlast the sums.

It is the whole algorithm in small: α, then β on the same scales, and from them γ and the counts.
"""

import numpy as np

from decoders.inference.forward_backward.layout import layout_of, scalable, scores_of
from decoders.inference.forward_backward.passes import recur, smooth_chain
from decoders.inference.forward_backward.posteriors import Output, Posteriors, SumTask
from decoders.inference.forward_backward.recursion import (
    FRESH,
    LEAST,
    LOG_LIKELIHOOD,
    NO_TALLY,
    Recorded,
    new_work,
)
from decoders.inference.forward_backward.semiring import AMPLE, NO_MASSES
from decoders.inference.forward_backward.smoothing import Smoothed, count_transitions

FEW_STEPS = 1024  # with more, `stretches` is quicker
MOST_STATES = 64
OUTPUTS: frozenset[Output] = frozenset({"marginals", "counts", "xi", "confidence"})


def at_once(task: SumTask) -> Posteriors | None:
    """None for any other task, and where the first check of `underflow` fails."""
    factors, emissions, offsets, wanted, _ = task
    steps, states = emissions.steps, factors.n_states
    if not (0 < steps < FEW_STEPS and states <= MOST_STATES and OUTPUTS.issuperset(wanted)):
        return None
    if factors.transitions.per_step or factors.durations or not scalable(factors):
        return None
    scores = scores_of(emissions, range(steps), False)
    work, scales = new_work(False, states, 0), np.empty(steps)
    outcomes = FRESH.repeat(len(offsets) - 1, axis=0)
    shared = scores, offsets[:-1], offsets[1:], work, 0.0, scales, outcomes

    alpha = np.empty((1, (steps + 1) * states))
    recur(layout_of(factors, False, False), *shared, Recorded(leaving=alpha), NO_TALLY)
    if not (scores.usable and all(row[LEAST] >= AMPLE for row in outcomes.tolist())):
        return None
    found = Posteriors(task, outcomes[:, LOG_LIKELIHOOD])
    if not wanted:
        return found

    found.marginals = np.empty((steps, states))
    beta_star = np.empty((1, steps * states)) if "counts" in wanted else NO_MASSES
    smooth_chain(layout_of(factors, False, True), shared, alpha, beta_star, found.marginals)
    block = Smoothed(range(steps), False, alpha, found.marginals, 0)
    found.sources.append(lambda _: [block])
    if "counts" in wanted:
        weights = task.step_weights(block.steps)
        found.add_counts(count_transitions(block, factors.transitions, beta_star, weights), None)
    return found
