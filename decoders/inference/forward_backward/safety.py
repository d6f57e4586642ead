"""The proof that a scaled pass is exact. Where it fails, the sums are taken in log space.

The scaled form is several times faster, but a mass that underflows is lost, and its paths may later
be the only ones. Rounding aside, a forward pass can only lose mass, so its total Z⁻ is at most the
true Z. Log factors are at most 40, and each step's largest mass is kept within 2³² of 1. So with Q
and D up to 2²⁰, masses stay below 2²⁵⁰, and no sum or product loses more than ε = 2⁻⁸⁰⁰. Either of
two checks then shows that less than 2⁻⁸⁰ of Z is lost.

1. Every state is refilled: at each step, every `enter` and the largest mass before rescaling are
   at least 2⁻¹⁶⁰, and so is the total. What a step loses is then, after its scale, below 2⁻⁴⁸⁰ of
   the next `enter` of its state. A lost segment that runs on shares its obs with the one that this
   `enter` starts, so it stays below 2⁻⁴⁴⁸. Whenever a loss moves on, it is thus below 2⁻¹³⁰ of each
   `enter` that it would have joined, and as small a share of every path from there. A chain with
   no move below 1e-38 passes however sharp the scores are.
2. An upper bound agrees. A second forward pass adds a floor of 2⁻⁶⁵⁰ or more wherever the first may
   have lost ε. Its own scales differ by at most 2⁶⁴, so it adds at least K = 2⁸⁵ times the loss,
   and the same paths carry both to the end. So Z⁺ - Z ≥ K·(Z - Z⁻), and Z⁺ ≤ e·Z⁻ gives
   Z - Z⁻ < 2·Z / K. Likewise, the paths through any mass 2⁻¹⁵⁰ below the floor are negligible.

The backward pass then needs no check. On the forward scales, its mass times the forward mass is a
probability, so to lose ε is to lose a probability below 2⁻⁵⁵⁰. It caps a mass at 2⁸⁰⁰ only where
the forward mass is below ε, on paths that the check has shown to be negligible. Inside a segment,
that forward mass is a product: the running mass times the factor on the length. Check 1 bounds the
product's effect as it does a loss's. For check 2, either the running mass or the mass with which
the segment ends is then below 2⁻³⁸⁰, which is why the semi-Markov floor is 2⁻²³⁰.
"""

import numpy as np

from decoders.common.arrays import Bools, Floats, log
from decoders.inference.forward_backward.course import LEAST, LEVEL
from decoders.inference.forward_backward.passes import Forward

AMPLE = 2.0**-160
CHAIN_FLOOR, SEMI_MARKOV_FLOOR = 2.0**-650, 2.0**-230


def safe(forward: Forward) -> Bools:
    """For each sequence, whether its likelihood, marginals and counts are exact."""
    proved: Bools = forward.outcomes[:, LEAST] >= AMPLE
    if np.count_nonzero(proved) < len(proved):
        proved |= _agree(forward.run(_floor(forward))[:, LEVEL], forward.outcomes[:, LEVEL])
    return proved


def safe_throughout(forward: Forward) -> bool:
    """Whether that holds for one sequence and for each of its prefixes, as filtering needs."""
    if forward.outcomes[0, LEAST] >= AMPLE:  # that check is made step by step
        return True
    scales, tables = np.empty_like(forward.scales), forward.new_tables([forward.prefixes])
    whole = _agree(
        forward.run(_floor(forward), scales, tables)[:, LEVEL], forward.outcomes[:, LEVEL]
    )
    upper, lower = (log(getattr(one, forward.prefixes).sum(1)) for one in (tables, forward.tables))
    upper += (np.log(forward.scales) - np.log(scales)).cumsum()
    return bool(whole[0] and _agree(upper, lower).all())


def _floor(forward: Forward) -> float:
    return CHAIN_FLOOR if forward.chain else SEMI_MARKOV_FLOOR


def _agree(log_upper: Floats, log_lower: Floats) -> Bools:
    return log_upper <= log_lower + 1
