"""How sure a given path is: of each step, as a whole, and of each of its segments and entities.

No probability here is a difference of two log totals, so a huge score costs none of them digits.
That of a run is a difference of probabilities, so a tiny one is right only to about 1e-16.
Blocks are taken from the last to the first, as the backward pass makes them, and none is kept.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from decoders.common.arrays import Floats, Ints
from decoders.factors.durations import table_number
from decoders.factors.factors import Factors
from decoders.inference.arcs import Arcs, move, target_of, weight_of
from decoders.inference.forward_backward.semiring import (
    Masses,
    add_term,
    carried,
    mass_of,
    new_masses,
    no_terms,
    plain,
    probability,
    read_some,
    sum_of,
    times,
    write_some,
    zero,
)
from decoders.inference.forward_backward.smoothing import Smoothed, arcs_into, predecessors
from decoders.inference.paths import Spans
from decoders.inference.split import Split
from decoders.simd.jit import Floats2, Floats3, Ints1, OutFloats1, OutFloats2, inline, kernel
from decoders.simd.lanes import item, lane_at, splat
from decoders.simd.vector import LANES

NOTHING = np.empty(0)


class Runs(NamedTuple):
    """Spans, in order, in each of which the path stays within one group of states.

    An entity, such as B-PER I-PER, is a run over the group of its label's tags. The transition from
    i to j extends a run if both are in its group, `opens[i]` (i may be followed within a run) and
    `continues[j]` (j may follow, like I-PER). Any other is a cut. A run occurs where a path has a
    cut at each of its bounds and none between.
    """

    group: Ints1  # these three run over the states; the flags are 1 or 0
    opens: Ints1
    continues: Ints1
    kinds: Ints1  # the group of each run
    starts: Ints1
    ends: Ints1


class Confidence(NamedTuple):
    steps: Floats  # γ of each chosen state
    paths: Floats  # the probability of each sequence's whole path
    segments: Floats
    entities: Floats


def along_path(
    factors: Factors,
    offsets: Ints,
    blocks: Iterable[Smoothed],
    path: Ints,
    segments: Spans | None,
    entities: Runs | None,
) -> Confidence:
    """`path` is over the factors' states. A semi-Markov one needs its `segments`."""
    found = Confidence(
        np.empty(len(path)),
        np.zeros(len(offsets) - 1),
        NOTHING if segments is None else np.zeros(len(segments)),
        np.zeros(len(entities.kinds)) if entities else NOTHING,
    )
    labels, states = factors.labels(path), factors.n_states
    chain_runs = [(entities, found.entities)] if entities else []
    if segments is not None:  # those of a chain are runs of one label
        always, group = np.ones(states, np.int64), factors.labels(np.arange(states))
        runs = Runs(group, always, always, segments.state, segments.start, segments.end)
        chain_runs.append((runs, found.segments))
    # Each of these carries a product or a run over from one block to the one before it.
    products, held = np.zeros((3, 2)), np.zeros((2, 2, states))
    for block in blocks:
        steps = slice(block.gamma_first, block.gamma_first + len(block.gamma))
        marginals_along(block.gamma, factors.n_labels, labels[steps], found.steps[steps])
        view = _view(block, factors, offsets)
        if factors.durations is None:
            _chain_paths(view, path, found.paths)
            for (runs, probabilities), masses in zip(chain_runs, held, strict=False):
                _chain_runs(view, runs, *_members(runs), masses, probabilities)
            continue
        durations = factors.durations.tables if block.logs else np.exp(factors.durations.tables)
        _segments(view, durations, runs, products, found.segments, found.paths)
        if entities:
            assert len(block.steps) == len(path), "an entity's ages are not carried between blocks"
            work = new_masses(block.logs, states * (2 + min(durations.shape[2], len(path))))
            _semi_markov_runs(view, durations, entities, *_members(entities), work, found.entities)
    return found


def by_label(factors: Factors, probabilities: Floats) -> Floats:
    """A table over the model's own states, from one over the pairs of a second-order chain."""
    if not factors.second_order:
        return probabilities
    q = factors.n_labels
    sums: Floats = np.minimum(probabilities.reshape(-1, q + 1, q).sum(axis=1), 1.0)
    return sums


@kernel
def marginals_along(gamma: Floats2, n_labels: int, labels: Ints1, out: OutFloats1) -> None:
    """out[t] = γ[t][labels[t]], summed over the states that stand for that label."""
    states = gamma.shape[1]
    for t in range(len(labels)):
        state, marginal = item(labels, t), 0.0
        while state < states:
            state, marginal = state + n_labels, marginal + item(gamma, t * states + state)
        out[t] = min(marginal, 1.0)


class BlockView(NamedTuple):
    """A `Smoothed` block, as the kernels take it."""

    first: int
    stop: int
    logs: bool
    alpha: Masses
    gamma: Floats2
    alpha_star: Masses
    beta: Masses
    beta_star: Masses
    emitted: Masses
    into: Arcs
    offsets: Ints1
    ratios: Masses  # scratch for `predecessors`


def _view(block: Smoothed, factors: Factors, offsets: Ints) -> BlockView:
    first, stop = block.steps.start, block.steps.stop
    into = arcs_into(factors.transitions.block(first, stop), block.logs)
    tables = block.alpha, block.gamma, block.alpha_star, block.beta, block.beta_star, block.emitted
    ratios = np.empty((3, factors.n_states + LANES))
    return BlockView(first, stop, block.logs, *tables, into, offsets, ratios)


def _members(runs: Runs) -> tuple[Ints, Ints]:
    """The states by group, and where each group begins among them."""
    return runs.group.argsort(kind="stable"), np.bincount(runs.group + 1).cumsum()


@inline
def _count_up_to(rising: Ints1, bound: int) -> int:
    """How many of the numbers are at most `bound`."""
    low, high = 0, len(rising)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if item(rising, middle) <= bound else (low, middle)
    return low


# Chains. Given all observations, the path is a Markov chain that runs backward, by `predecessors`.


@kernel
def _chain_paths(block: BlockView, path: Ints1, products: OutFloats1) -> None:
    """γ[T-1][path[T-1]] · Π_t P(path[t-1] at t-1 | path[t] at t), for each sequence."""
    first, into, offsets = block.first, block.into, block.offsets
    for n in range(_count_up_to(offsets, first) - 1, _count_up_to(offsets, block.stop - 1)):
        begin, end, product = offsets[n], offsets[n + 1], products[n]
        if begin < end <= block.stop:
            product = block.gamma[end - 1 - first, path[end - 1]]
        for t in range(min(end, block.stop) - 1, max(begin, first - 1), -1):
            if product < 2.0**-1022:
                product = 0.0
                break
            j, ratio = item(path, t), 0.0
            share = predecessors(block.logs, block.alpha, into, t - first, j, block.ratios)
            if share and not len(into.targets):
                ratio = item(block.ratios, item(path, t - 1))
            for arc in range(into.offsets[j], into.offsets[j + 1] if len(into.targets) else 0):
                if item(into.targets, arc) == item(path, t - 1):
                    ratio = item(block.ratios, arc - into.offsets[j])
            product *= ratio * share
        products[n] = min(product, 1.0)


@kernel
def _chain_runs(
    block: BlockView,
    runs: Runs,
    members: Ints1,
    bounds: Ints1,
    held: OutFloats2,
    probabilities: OutFloats1,
) -> None:
    """Follow each run back. `held[t & 1][j]` is the probability of j at t with the rest of it."""
    first, stop, gamma = block.first, block.stop, block.gamma
    for n in range(_count_up_to(runs.starts, stop - 1) - 1, -1, -1):
        kind, start, end = runs.kinds[n], runs.starts[n], runs.ends[n]
        if end < first:
            break
        group, cut = members[bounds[kind] : bounds[kind + 1]], 0.0
        # The cut at its end: all that is in the group at its last step, less what carries on.
        goes_on = not _is_bound(block, end)
        for t in range(min(end, stop - 1), max(start, first) - 1, -1):
            now, earlier, cut = held[t & 1], held[~t & 1], 0.0
            for j in group:
                earlier[j] = 0.0
            for j in group:
                if t == end:
                    mass = -gamma[t - first, j] * goes_on
                else:
                    mass = gamma[t - first, j] + now[j] * goes_on if t == end - 1 else now[j]
                cut += mass
                if mass and runs.continues[j] and (t > start or not _is_bound(block, t)):
                    cut -= _carry_back(block, runs, kind, group, t - first, j, mass, earlier)
        probabilities[n] = min(max(cut, 0.0), 1.0)  # the block that holds its start comes last


@inline
def _carry_back(
    block: BlockView,
    runs: Runs,
    kind: int,
    group: Ints1,
    row: int,
    j: int,
    mass: float,
    earlier: OutFloats1,
) -> float:
    """Share a probability of j among its predecessors that carry the run on. Returns their part."""
    into, first, carried_on = block.into, item(block.into.offsets, j), 0.0
    mass *= predecessors(block.logs, block.alpha, into, row, j, block.ratios)
    dense = not len(into.targets)
    for k in range(min(item(into.offsets, j + 1) - first, len(group) if dense else 2**62)):
        i = item(group, k) if dense else item(into.targets, first + k)
        share = mass * item(block.ratios, i if dense else k)
        if _carries_on(runs, kind, i) and abs(share) > 2.0**-1000:
            earlier[i] += share
            carried_on += share
    return carried_on


@inline
def _carries_on(runs: Runs, kind: int, source: int) -> bool:
    carries: bool = (item(runs.group, source) == kind) & (item(runs.opens, source) == 1)
    return carries


@inline
def _is_bound(block: BlockView, t: int) -> bool:
    """Whether a sequence begins at this step, or the last one ends before it."""
    bound: bool = block.offsets[_count_up_to(block.offsets, t) - 1] == t
    return bound


# Semi-Markov models. These kernels handle one mass at a time, in the first lane.


@kernel
def _segments(
    block: BlockView,
    durations: Floats3,
    segments: Runs,
    products: Masses,
    probabilities: OutFloats1,
    paths: OutFloats1,
) -> None:
    """α*[start] · b[start…end-1] · d · β[end-1] for each segment, and likewise for a whole path."""
    first, stop, logs, states = block.first, block.stop, block.logs, len(segments.group)
    segment, whole = read_some(logs, products, 0, 1), read_some(logs, products, 1, 1)
    for n in range(_count_up_to(segments.starts, stop - 1) - 1, -1, -1):
        j, start, end = segments.kinds[n], segments.starts[n], segments.ends[n]
        if end <= first:
            break
        later, last = not _is_bound(block, start), _is_bound(block, end)
        if end <= stop:
            d = zero(logs)
            if end - start <= durations.shape[2]:
                d = durations[table_number(later, last), j, end - start - 1]
            beta = read_some(logs, block.beta, (end - 1 - first) * states + j, 1)
            segment = carried(logs, beta, mass_of(logs, splat(d)), 0.0)
            whole = segment if last else carried(logs, whole, mass_of(logs, splat(d)), 0.0)
        for row in range(min(end, stop) - 1 - first, max(start - first, 0) - 1, -1):
            b = read_some(logs, block.emitted, row * states + j, 1)
            segment, whole = carried(logs, segment, b, 0.0), carried(logs, whole, b, 0.0)
        if start >= first:
            alpha_star = read_some(logs, block.alpha_star, (start - first) * states + j, 1)
            probabilities[n] = _meeting(logs, alpha_star, segment)
            if later:
                a = max(move(block.into, 0, j, segments.kinds[n - 1]), zero(logs))
                whole = carried(logs, whole, mass_of(logs, splat(a)), 0.0)
            else:
                paths[_count_up_to(block.offsets, start) - 1] = _meeting(logs, alpha_star, whole)
    write_some(logs, products, 0, 1, segment)
    write_some(logs, products, 1, 1, whole)


@kernel
def _semi_markov_runs(
    block: BlockView,
    durations: Floats3,
    runs: Runs,
    members: Ints1,
    bounds: Ints1,
    work: Masses,
    probabilities: OutFloats1,
) -> None:
    """A run may be divided into segments in many ways, so α is summed again over its group alone.

    `work` has that α for even and for odd steps, and then each state's running segments by age.
    """
    logs, states = block.logs, len(runs.group)
    longest = work.shape[1] // states - 2
    for n in range(len(runs.kinds)):
        kind, start, end = runs.kinds[n], runs.starts[n], runs.ends[n]
        group = members[bounds[kind] : bounds[kind + 1]]
        opening, closing = _is_bound(block, start), _is_bound(block, end)
        for t in range(start, end):
            for j in group:
                at, ages, terms = t * states + j, 2 * states + j * longest, no_terms(logs)
                if t == start and opening:
                    mass = read_some(logs, block.alpha_star, at, 1)
                elif t == start:
                    mass = _entering(block, runs, kind, False, block.alpha, t * states, j)
                else:
                    mass = _entering(block, runs, kind, True, work, (~t & 1) * states, j)
                b = read_some(logs, block.emitted, at, 1)
                for age in range(min(t - start + 1, longest) if runs.continues[j] else 0):
                    older = read_some(logs, work, ages + age, 1)
                    mass = carried(logs, mass, b, 0.0)
                    write_some(logs, work, ages + age, 1, mass)
                    table = table_number(t - age > start or not opening, closing and t == end - 1)
                    terms = add_term(logs, terms, mass, splat(durations[table, j, age]))
                    mass = older
                alpha = sum_of(logs, terms)
                if t == start and not runs.continues[j]:  # a cut lies before each of its steps
                    alpha = read_some(logs, block.alpha, at + states, 1)
                write_some(logs, work, (t & 1) * states + j, 1, alpha)

        last = (~end & 1) * states
        for j in group:  # all that may follow its last step, less what carries on
            if end - start == 1 and not runs.continues[j]:  # its segment need not end here
                probabilities[n] += block.gamma[start, j]
            else:
                beta = read_some(logs, block.beta, (end - 1) * states + j, 1)
                probabilities[n] += _meeting(logs, read_some(logs, work, last + j, 1), beta)
            if runs.continues[j] and not closing:
                onward = _entering(block, runs, kind, True, work, last, j)
                beta_star = read_some(logs, block.beta_star, end * states + j, 1)
                probabilities[n] -= _meeting(logs, onward, beta_star)
        probabilities[n] = min(max(probabilities[n], 0.0), 1.0)


@inline
def _entering(
    block: BlockView, runs: Runs, kind: int, carrying: bool, alpha: Masses, at: int, j: int
) -> Split:
    """Σ_i alpha[at + i] · a[i][j], over the states i that carry a run on, or over the others."""
    logs, into, terms = block.logs, block.into, no_terms(block.logs)
    for arc in range(into.offsets[j], into.offsets[j + 1]):
        i = target_of(into, j, arc)
        if _carries_on(runs, kind, i) == carrying:
            mass = read_some(logs, alpha, at + i, 1)
            terms = add_term(logs, terms, mass, splat(weight_of(into, 0, arc)))
    return sum_of(logs, terms)


@inline
def _meeting(logs: bool, forward: Split, backward: Split) -> float:
    """The probability that a forward and a backward mass make together."""
    product: float = lane_at(probability(logs, plain(logs, times(logs, forward, backward))), 0)
    return min(product, 1.0)
