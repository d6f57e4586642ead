"""What training needs from many sequences: likelihoods, marginals and expected counts."""

from typing import NamedTuple

import numpy as np

from decoders.common.arrays import Bools, Floats, Ints
from decoders.factors.emission_scores import EmissionScores
from decoders.factors.factors import Factors
from decoders.factors.transitions import DenseTransitions
from decoders.inference.forward_backward.courses import courses_of
from decoders.inference.forward_backward.move_counts import count_arcs, count_matrix
from decoders.inference.forward_backward.passes import Backward, Forward
from decoders.inference.forward_backward.safety import safe
from decoders.simd.memory import aligned
from decoders.simd.vector import LANES


class Counts(NamedTuple):
    starts: Floats
    ends: Floats
    transitions: Floats
    durations: Floats | None


class Expectations(NamedTuple):
    """Each count is the derivative of the summed log-likelihoods by that log factor.

    A sequence with no path has a log-likelihood of minus infinity, zero marginals and no counts.
    """

    log_likelihoods: Floats  # one for each sequence
    marginals: Floats  # T×Q
    starts: Floats  # Q
    ends: Floats  # Q
    moves: Floats  # Q×Q for dense moves; else one for each arc, in their order
    lengths: Floats | None  # 4×Q×D, numbered like `Durations.tables`; None for a chain


def expectations(factors: Factors, emissions: EmissionScores, offsets: Ints) -> Expectations:
    """Forward-backward, where sequence n has the steps from `offsets[n]` to `offsets[n + 1]`.

    The moves are alike at all steps. Only the sequences that need log space are taken there.
    """
    begins, ends = offsets[:-1], offsets[1:]
    keep = ("leaves",) if factors.durations is None else ("enters", "leaves")

    def in_logs(some: Bools | slice) -> Expectations:
        forward = Forward(factors, emissions, begins[some], ends[some], True, keep)
        return _expect(forward, forward.log_likelihoods > -np.inf)

    if not courses_of(factors).scalable:
        return in_logs(slice(None))
    forward = Forward(factors, emissions, begins, ends, False, keep)
    proved = safe(forward)
    if not proved.any():
        del forward
        return in_logs(slice(None))
    found = _expect(forward, proved)
    if not proved.all():
        rest = in_logs(~proved)
        found.log_likelihoods[~proved] = rest.log_likelihoods
        for sums, more in zip(found[1:], rest[1:], strict=True):
            if sums is not None and more is not None:
                sums += more
    return found


def _expect(forward: Forward, chosen: Bools) -> Expectations:
    """The marginals and counts of the chosen sequences alone."""
    factors, chosen = forward.factors, chosen & (forward.begins < forward.ends)
    begins, ends = forward.begins[chosen], forward.ends[chosen]
    backward = Backward(forward, ["leaves"], chosen=chosen, count=True)
    stretches = np.diff(np.column_stack([begins, ends]).ravel(), prepend=0, append=forward.shape[0])
    covered = (np.arange(len(stretches)) % 2 == 1).repeat(stretches)
    marginals = backward.marginals
    marginals[np.flatnonzero(~covered)] = 0.0
    covered[ends - 1] = False
    return Expectations(
        forward.log_likelihoods,
        marginals,
        marginals[begins].sum(axis=0),
        marginals[ends - 1].sum(axis=0),
        _moves(backward, np.flatnonzero(covered)),
        None
        if factors.durations is None
        else courses_of(factors).by_length(backward.credit.counts),
    )


def _moves(backward: Backward, steps: Ints) -> Floats:
    """The expected number of times that each arc is taken out of these steps."""
    forward, moves = backward.forward, backward.forward.factors.transitions
    states, leaves = moves.n_states, (forward.tables.leaves, backward.tables.leaves)
    weights = moves.weights[0] if isinstance(moves, DenseTransitions) else moves.weights
    counts = np.zeros(weights.shape)
    if isinstance(moves, DenseTransitions) and not forward.logs:
        count_matrix(*leaves, steps, counts)
    else:
        arcs = np.broadcast_arrays(moves.sources, moves.targets, weights)
        sources, targets, flat = (part.flatten() for part in arcs)
        span = LANES * min(256 // states | 1, 31)  # odd, so that rows share no cache sets
        work = aligned(2 * states * span, 0.0).reshape(-1, span)
        count_arcs(forward.logs, *leaves, steps, sources, targets, flat, work, counts.reshape(-1))
    return counts if forward.logs else counts * np.exp(weights)
