"""The proof that a scaled pass is exact. Where it fails, the sums are taken in log space.

The scaled form is several times faster, but a mass that underflows is lost, and its paths may later
be the only ones. Rounding aside, a forward pass can only lose mass, so its total Z⁻ is at most the
true Z. Log factors are at most 40, and each step's largest mass is kept within 2³² of 1. So with Q
and the longest duration up to 2²⁰, masses stay below 2²⁵⁰, and no sum or product loses more than
ε = 2⁻⁸⁰⁰. Either of two checks then shows that less than 2⁻⁸⁰ of Z is lost.

1. Every state is refilled: at each step, every α* and the largest mass before rescaling are
   at least 2⁻¹⁶⁰, and so is the total. What a step loses is then, after its scale, below 2⁻⁴⁸⁰ of
   the next α* of its state. A lost segment that runs on shares its b with the one that this
   α* starts, so it stays below 2⁻⁴⁴⁸. Whenever a loss moves on, it is thus below 2⁻¹³⁰ of each
   α* that it would have joined, and as small a share of every path from there. A chain with
   no move below 1e-38 passes however sharp the scores are.
2. An upper bound agrees. A second forward pass adds a floor of 2⁻⁶⁵⁰ or more wherever the first may
   have lost ε. Its own scales differ by at most 2⁶⁴, so it adds at least K = 2⁸⁵ times the loss,
   and the same paths carry both to the end. So its total Z⁺ has Z⁺ - Z ≥ K·(Z - Z⁻), and
   log Z⁺ ≤ log Z⁻ + 1 gives Z - Z⁻ < 2·Z / K. Likewise, the paths through any mass 2⁻¹⁵⁰ below the
   floor are negligible.

The backward pass then needs no check. On the forward scales, its mass times the forward mass is a
probability, so to lose ε is to lose a probability below 2⁻⁵⁵⁰. It caps a mass at 2⁸⁰⁰ only where
the forward mass is below ε, on paths that the check has shown to be negligible. Inside a segment,
that forward mass is a product: the running mass times the factor on the length. Check 1 bounds the
product's effect as it does a loss's. For check 2, either the running mass or the mass with which
the segment ends is then below 2⁻³⁸⁰, which is why the semi-Markov floor is 2⁻²³⁰.
"""

import numpy as np

from decoders.common.arrays import Bools, Floats
from decoders.inference.forward_backward.passes import ForwardPass
from decoders.inference.forward_backward.recursion import LEAST, LOG_SUM
from decoders.inference.forward_backward.semiring import AMPLE

CHAIN_FLOOR, SEMI_MARKOV_FLOOR = 2.0**-650, 2.0**-230


def proved(forward: ForwardPass) -> Bools:
    """For each sequence of a scaled pass, whether all that is wanted of it is exact.

    Filtering needs that for every prefix too, and is only proved for all sequences or for none.
    """
    exact: Bools = forward.outcomes[:, LEAST] >= AMPLE  # this check is made step by step
    if exact.all() or np.isnan(forward.outcomes[0, LEAST]):
        return exact
    floor = SEMI_MARKOV_FLOOR if forward.task.factors.durations else CHAIN_FLOOR
    upper = ForwardPass(forward.task, logs=False)
    upper.scores = forward.scores
    upper.run(floor)
    exact |= _agree(upper.outcomes[:, LOG_SUM], forward.outcomes[:, LOG_SUM])
    if upper.filter and forward.filter:
        prefixes = (one.growth().cumsum() for one in (upper.filter, forward.filter))
        with np.errstate(invalid="ignore"):
            exact[:] = exact.all() and _agree(*prefixes).all()
    return exact


def _agree(log_upper: Floats, log_lower: Floats) -> Bools:
    return log_upper <= log_lower + 1
