"""Forward-backward: sums over all paths, and the probabilities that they give.

    α[t][j]     the sum over all paths up to step t that end in state j
    β[t][j]     the sum over all ways on from there
    γ[t][j]     P(state j at step t | all steps)
    ξ[t][i][j]  P(i at step t-1 and j at step t | all steps)

Read `recursion` for α and β, and then `smoothing` for γ and ξ. `passes` runs them over blocks of
steps, with the arithmetic of `semiring`, and `underflow` proves when its quick form is exact.
`stretches` is the same algorithm with time in the vector lanes, and `confidence` rates a path.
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
    Sums,
)
from decoders.inference.forward_backward.recursion import LOG_LIKELIHOOD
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
    sums = Sums(factors, emissions, offsets, wanted, weights)
    if found := in_stretches(sums, threads):
        return found
    found = Posteriors(sums, np.empty(len(offsets) - 1))
    rest = None
    if "log_marginals" not in wanted:
        forward = ForwardPass(sums, logs=False)
        exact = proved(forward)
        if exact.all():
            return _gather(found, forward, None)
        if exact.any():
            _gather(found, forward, exact)
            rest = ~exact
        del forward
    return _gather(found, ForwardPass(sums, True, rest), rest)


def _gather(found: Posteriors, forward: ForwardPass, chosen: Bools | None) -> Posteriors:
    """Add what is wanted for the chosen sequences of a forward pass, by default all."""
    sums, wanted = found.sums, found.sums.wanted
    where = True if chosen is None else chosen
    np.copyto(found.log_likelihoods, forward.outcomes[:, LOG_LIKELIHOOD], where=where)
    if forward.logs and not found.possible.all():
        chosen = found.possible & where
    if filter_ := forward.filter:
        found.filtered, found.predicted = filter_.filtered, filter_.predicted
        if "step_log_likelihoods" in wanted:
            found.step_log_likelihoods = filter_.growth() + filter_.peaks
        if chosen is not None:
            lost = ~chosen.repeat(np.diff(sums.offsets))
            for table in (found.filtered, found.predicted, found.step_log_likelihoods):
                if table is not None and len(table):
                    table[lost] = 0.0
    if not sums.wants(SMOOTHING):
        if "confidence" in wanted:
            found.sources.append(BackwardPass(forward, chosen).blocks)
        return found

    backward = BackwardPass(forward, chosen)
    keep = "xi" in wanted or ("confidence" in wanted and len(forward.blocks) == 1)
    blocks, gamma = [], np.empty((0, forward.states))
    if len(forward.blocks) > 1:
        gamma = np.empty((sums.emissions.steps, forward.states))
    for block in backward.blocks(True, "counts" in wanted):
        if len(forward.blocks) == 1:
            gamma = block.gamma
        else:
            gamma[block.gamma_first :][: len(block.gamma)] = block.gamma
        blocks += [block] if keep else []
    if keep:
        found.sources.append(lambda reverse: blocks if reverse else blocks[::-1])
    elif "confidence" in wanted:
        found.sources.append(backward.blocks)
    if "log_marginals" in wanted:
        found.log_marginals = gamma
    else:
        found.marginals = gamma if found.marginals is None else found.marginals + gamma
    if "counts" in wanted:
        found.add_counts(backward.transition_counts, backward.duration_counts)
    return found
