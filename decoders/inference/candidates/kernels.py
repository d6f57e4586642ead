"""The recursion over a lattice, node by node. With ⊕ for max or for log-sum-exp:

    α[n] = b[n] + ⊕ (α[source] + weight), over the arcs into n

An arc's gap is its term less that whole. For Viterbi it is what taking the arc loses, and for the
sums it is the logarithm of the arc's share, along which `smooth` passes the posterior back.
"""

import math

import numpy as np

from decoders.factors.lattice import Lattice
from decoders.inference.outliers import IMPOSSIBLE, plus
from decoders.inference.split import Split, difference
from decoders.simd.jit import Floats1, OutFloats1, OutFloats2, OutInts1, inline, kernel


@inline
def _has_own_arcs(lattice: Lattice, node: int) -> bool:
    firsts, stops = lattice.firsts, lattice.stops
    own: bool = firsts[node] != firsts[node - 1] or stops[node] != stops[node - 1]
    return own


@inline
def _term(lattice: Lattice, alpha: OutFloats2, arc: int) -> Split:
    source = lattice.sources[arc]
    return plus(Split(alpha[source, 0], alpha[source, 1], alpha[source, 2]), lattice.weights[arc])


@inline
def _arrival(
    lattice: Lattice, sums: bool, node: int, alpha: OutFloats2, gaps: OutFloats1
) -> tuple[Split, int]:
    """The ⊕ over a node's arcs, and the first of the best among them. It fills their gaps."""
    arcs, leader, best = range(lattice.firsts[node], lattice.stops[node]), IMPOSSIBLE, -1
    for arc in arcs:
        term = _term(lattice, alpha, arc)
        if difference(term, leader) > 0:
            leader, best = term, arc
    total = 0.0
    for arc in arcs:
        gaps[arc] = difference(_term(lattice, alpha, arc), leader) if best >= 0 else -math.inf
        total += math.exp(gaps[arc]) if sums else 0.0
    gain = math.log(total) if total else 0.0
    for arc in arcs:
        gaps[arc] -= gain
    return plus(leader, gain), best


@kernel
def advance(
    lattice: Lattice, sums: bool, first: int, stop: int,
    alpha: OutFloats2, backpointers: OutInts1, gaps: OutFloats1,
) -> None:  # fmt: skip
    """Fill α, as the parts of a `Split`, and the best arc or -1, for the nodes of one block."""
    arrival, best = IMPOSSIBLE, -1
    for node in range(first, stop):
        if node == first or _has_own_arcs(lattice, node):
            arrival, best = _arrival(lattice, sums, node, alpha, gaps)
        alpha[node, 0], alpha[node, 1], alpha[node, 2] = plus(arrival, lattice.scores[node])
        backpointers[node] = best


@kernel
def smooth(lattice: Lattice, first: int, stop: int, gaps: Floats1, gamma: OutFloats1) -> None:
    """Pass log γ of one block of nodes back to their sources: γ[source] += γ[n] · share."""
    mass = -math.inf
    for node in range(stop - 1, first - 1, -1):
        mass = np.logaddexp(mass, gamma[node])
        if node == first or _has_own_arcs(lattice, node):
            for arc in range(lattice.firsts[node], lattice.stops[node]):
                source = lattice.sources[arc]
                gamma[source] = np.logaddexp(gamma[source], mass + gaps[arc])
            mass = -math.inf
