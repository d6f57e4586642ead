"""Forward-backward: sums over all paths, and the probabilities that they give.

    α[t][j]     the sum over all paths up to step t that end in state j
    β[t][j]     the sum over all ways on from there
    γ[t][j]     P(state j at step t | all steps)
    ξ[t][i][j]  P(i at step t-1 and j at step t | all steps)

The files, in the order in which to read them:

    semiring     the arithmetic in its two forms: scaled, which is quick, and logs, which is sure
    layout       the factors and scores in either form, as the kernels take them
    recursion    α and β for every model
    smoothing    γ, ξ and the expected counts
    posteriors   what is asked, and what is given back
    passes       runs the recursion over blocks of steps, with checkpoints
    underflow    the proof that the scaled form has lost nothing
    short        all that in one function, for a short chain
    confidence   the probabilities of a given path and of its parts

Two quicker kernels give the same answers for dense chains. `narrow` stands in for `recursion` where
the states fit one vector, and `lockstep`, which `stretches` runs, has time in the vector lanes.
"""

from collections.abc import Collection

import numpy as np

from decoders.common.arrays import Bools, Floats, Ints
from decoders.factors.emission_scores import EmissionScores
from decoders.factors.factors import Factors
from decoders.inference.forward_backward.confidence import Runs, by_label, marginals_along
from decoders.inference.forward_backward.passes import BackwardPass, ForwardPass
from decoders.inference.forward_backward.posteriors import (
    SMOOTHING,
    Counts,
    Output,
    Posteriors,
    SumTask,
)
from decoders.inference.forward_backward.short import at_once
from decoders.inference.forward_backward.stretches import in_stretches
from decoders.inference.forward_backward.underflow import proved

__all__ = [
    "Counts",
    "Output",
    "Posteriors",
    "Runs",
    "by_label",
    "forward_backward",
    "marginals_along",
]


def forward_backward(
    factors: Factors,
    emissions: EmissionScores,
    offsets: Ints,
    wanted: Collection[Output] = (),
    weights: Floats | None = None,
    threads: int | None = 1,
) -> Posteriors:
    """The log-likelihoods, and what else is `wanted`, for a batch of one sequence or more.

    Sequence n has the steps from `offsets[n]` up to `offsets[n + 1]`, and its expected counts are
    multiplied by `weights[n]`. No answer depends on `threads`, where None is one for each core.
    """
    weights = None if weights is None else np.ascontiguousarray(weights, np.float64)
    task = SumTask(factors, emissions, offsets, wanted, weights)
    # The quickest way that proves to be exact. The passes in logs always are.
    if found := at_once(task) or in_stretches(task, threads):
        return found
    found, rest = Posteriors(task, np.empty(len(offsets) - 1)), None
    if "log_marginals" not in wanted:
        forward = ForwardPass(task, logs=False).run()
        exact = proved(forward)
        if exact.all():
            return _finished(found, forward, None)
        if exact.any():
            _finished(found, forward, exact)
            rest = ~exact
        del forward
    return _finished(found, ForwardPass(task, True, rest).run(), rest)


def _finished(found: Posteriors, forward: ForwardPass, chosen: Bools | None) -> Posteriors:
    """Add all that is wanted for the chosen sequences of a forward pass, or with None for all."""
    forward.fill(found, chosen)
    if found.task.wants(SMOOTHING):
        if forward.logs and not found.possible.all():
            chosen = found.possible if chosen is None else found.possible & chosen
        BackwardPass(forward, chosen).fill(found)
    return found
