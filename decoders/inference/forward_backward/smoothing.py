"""From α and β to probabilities: γ for the states, ξ for the transitions, and their counts.

    γ[t][j]    = α[t][j] · β[t][j]                    state j at step t, in a chain
    ξ[t][i][j] = α[t-1][i] · a[i][j] · β*[t][j]       the transition from i into j at step t
               = γ[t][j] · P(i at t-1 | j at t)

The second form of ξ needs no β, since P(i at t-1 | j at t) is in proportion to α[t-1][i] · a[i][j].
"""

import math
from typing import NamedTuple

import numpy as np

from decoders.common.arrays import Floats
from decoders.common.memo import derived
from decoders.common.stopping import may_stop
from decoders.factors.transitions import DenseTransitions, Transitions
from decoders.inference.arcs import Arcs, arcs_of, target_of, weight_of
from decoders.inference.forward_backward.semiring import (
    NO_MASSES,
    Masses,
    add_term,
    cell,
    mass_of,
    new_masses,
    no_terms,
    one,
    plain,
    probability,
    read,
    read_some,
    set_cell,
    spread,
    sum_of_lanes,
    times,
    to_ratios,
)
from decoders.inference.split import Split, add, difference, split
from decoders.simd.jit import Floats1, Floats2, Ints1, OutFloats1, OutFloats2, inline, kernel
from decoders.simd.lanes import item, load_some, maximum, splat, store, store_some, total
from decoders.simd.vector import LANES


class Smoothed(NamedTuple):
    """What both passes give for one block of steps. Sequences that they left out have zeros."""

    steps: range
    logs: bool
    alpha: Masses  # from the step before the block on
    gamma: Floats  # a row of Q for each step from `gamma_first` on
    gamma_first: int  # up to D - 1 past the first step if semi-Markov, as segments reach across
    alpha_star: Masses = NO_MASSES  # these four are only kept for semi-Markov confidence
    beta: Masses = NO_MASSES
    beta_star: Masses = NO_MASSES
    emitted: Masses = NO_MASSES


@kernel
def normalise(
    logs: bool, left: Masses, right: Masses, as_logs: bool, out: OutFloats2, totals: Masses
) -> None:
    """Make each row of `out` that of left · right, divided by its total. A row of zeros stays so.

    `left` may start a row early, as α does. If `right` is empty, `left` may have padded rows.
    `totals` may be empty. With `as_logs`, `out` gets log probabilities.
    """
    steps, states = out.shape
    pitch = states if right.shape[1] else left.shape[1] // max(steps, 1)
    for t in range(steps):
        row, left_row = t * states, left.shape[1] - (steps - t) * pitch
        terms = no_terms(logs)
        for at in range(0, states, LANES):
            mass = _product(logs, left, left_row + at, right, row + at, states - at)
            terms = add_term(logs, terms, mass, splat(one(logs)))
        whole = sum_of_lanes(logs, terms, states)
        for at in range(0, states, LANES):
            mass = _product(logs, left, left_row + at, right, row + at, states - at)
            if logs:
                share = maximum(difference(mass, spread(whole)), -math.inf)  # which drops a NaN
            else:
                share = mass.ordinary / max(whole.ordinary, 2.0**-1022)
            store_some(out, row + at, states - at, share if as_logs else probability(logs, share))
        if totals.shape[1] and logs:
            set_cell(totals, t, whole)
        elif totals.shape[1]:
            totals[0, t] = whole.ordinary


@inline
def _product(logs: bool, left: Masses, at: int, right: Masses, right_at: int, count: int) -> Split:
    mass = read_some(logs, left, at, count)
    return times(logs, mass, read_some(logs, right, right_at, count)) if right.shape[1] else mass


def count_transitions(
    block: Smoothed, transitions: Transitions, beta_star: Masses, weights: Floats
) -> Floats:
    """Σ_t weights[t] · ξ[t] over a block: Q×Q for a dense matrix, else a number for each arc."""
    logs, alpha, states = block.logs, block.alpha, transitions.n_states
    if transitions.per_step:
        xi = np.zeros((len(weights), states, states))
        add_xi(block, transitions, block.steps, xi)
        return np.asarray(np.einsum("t,tij->ij", weights, xi))
    dense = isinstance(transitions, DenseTransitions)
    factors = transitions.weights[0] if dense else transitions.weights
    if dense and not logs:  # a product of matrices
        before = alpha.reshape(-1, states)[:-1].T * weights
        return np.asarray(before @ beta_star.reshape(-1, states) * np.exp(factors))
    arcs = np.broadcast_arrays(transitions.sources, transitions.targets, factors)
    sources, targets, flat = (part.flatten() for part in arcs)
    span = LANES * min(256 // states | 1, 31)  # odd, so that rows share no cache sets
    columns, counts = new_masses(logs, 2 * states * span), np.zeros(len(flat))
    part = (2**24 // (len(flat) * span + 1) + 1) * span
    for first in range(0, len(weights), part):
        may_stop()
        own = weights[first : first + part]
        _count_arcs(
            logs, alpha, beta_star, first, own, sources, targets, flat, span, columns, counts
        )
    return (counts if logs else counts * np.exp(flat)).reshape(factors.shape)


@kernel
def _count_arcs(
    logs: bool,
    alpha: Masses,
    beta_star: Masses,
    skipped: int,
    weights: Floats1,
    sources: Ints1,
    targets: Ints1,
    factors: Floats1,
    span: int,
    columns: Masses,
    counts: OutFloats1,
) -> None:
    """`span` steps at a time are turned into `columns`, so that the lanes run over steps.

    The scaled form leaves each arc's own factor to the caller.
    """
    states = columns.shape[1] // (2 * span)
    for first in range(0, len(weights), span):
        some = min(span, len(weights) - first)
        for plane in range(len(columns)):
            for j in range(states):
                for k in range(some):
                    source = (skipped + first + k) * states + j
                    columns[plane, j * span + k] = alpha[plane, source]
                    columns[plane, (states + j) * span + k] = beta_star[plane, source]
        for arc in range(len(factors)):
            factor, terms = splat(item(factors, arc)), splat(0.0)
            left, right = item(sources, arc) * span, (states + item(targets, arc)) * span
            for at in range(0, some if item(factors, arc) > -math.inf else 0, LANES):
                xi = times(logs, read(logs, columns, left + at), read(logs, columns, right + at))
                xi = times(logs, xi, mass_of(logs, factor)) if logs else xi
                weight = load_some(weights, first + at, some - at, 0.0)
                terms += probability(logs, plain(logs, xi)) * weight
            counts[arc] += total(terms)


def arcs_into(transitions: Transitions, logs: bool) -> Arcs:
    """The arcs reversed, with factors in this form. So `target_of` gives a predecessor."""
    return arcs_of(transitions.transposed) if logs else _scaled_arcs(transitions.transposed)


@derived
def _scaled_arcs(transitions: Transitions) -> Arcs:
    arcs = arcs_of(transitions)
    return arcs._replace(weights=np.exp(arcs.weights))


@inline
def predecessors(logs: bool, alpha: Masses, into: Arcs, row: int, j: int, ratios: Masses) -> float:
    """P(i at t-1 | j at t), for step t in this `row` of a block.

    That of the k-th arc into j is `ratios[0, k]` times the number that is returned.
    """
    states, first, whole = len(into.offsets) - 1, item(into.offsets, j), 0.0
    count = item(into.offsets, j + 1) - first
    if count and not (logs or len(into.targets)):  # a dense matrix
        for at in range(0, states, LANES):
            factors = load_some(into.weights, row * into.per_step + first + at, states - at, 0.0)
            terms = load_some(alpha, row * states + at, states - at, 0.0) * factors
            store(ratios, at, terms)
            whole += total(terms)
        count = 0
    for k in range(count):
        at, factor = row * states + target_of(into, j, first + k), weight_of(into, row, first + k)
        if logs:
            set_cell(ratios, k, add(cell(alpha, at), split(factor)))
        else:
            ratios[0, k] = ratio = item(alpha, at) * factor
            whole += ratio
    if logs:
        to_ratios(ratios, count)
        for k in range(count):
            whole += item(ratios, k)
    return 1 / whole if whole > 2.0**-1022 else 0.0


def add_xi(block: Smoothed, transitions: Transitions, steps: range, xi: Floats) -> None:
    """Add a chain's ξ for these steps of the block to `xi`, which is len(steps)×Q×Q."""
    states, skipped = transitions.n_states, steps.start - block.steps.start
    rows = slice(skipped * states, (skipped + len(steps)) * states)
    into = arcs_into(transitions.block(steps.start, steps.stop), block.logs)
    alpha, gamma = np.ascontiguousarray(block.alpha[:, rows]), block.gamma[skipped:][: len(steps)]
    ratios = new_masses(True, states + LANES)
    _add_xi(block.logs, alpha, gamma, into, ratios, xi.reshape(-1, states))


@kernel
def _add_xi(
    logs: bool, alpha: Masses, gamma: Floats2, into: Arcs, ratios: Masses, xi: OutFloats2
) -> None:
    steps, states = gamma.shape
    for t in range(steps):
        for j in range(states):
            share = gamma[t, j] * predecessors(logs, alpha, into, t, j, ratios)
            first = into.offsets[j]
            for k in range(into.offsets[j + 1] - first):
                xi[t * states + target_of(into, j, first + k), j] += share * item(ratios, k)
