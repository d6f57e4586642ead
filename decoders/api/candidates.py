"""Decoding where each step has a few candidates among many states.

Keyed `log_scores` steps, `allowed_states` and keyed `step_transitions` list them. Where that pays,
the request is decoded as a lattice of what it lists. The result is the same either way.
"""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from decoders.api import unrolled
from decoders.api.algorithms.viterbi import lost_at
from decoders.api.options import Options
from decoders.api.posing import pose
from decoders.api.problem import Query
from decoders.api.result import Result
from decoders.common.arrays import Ints
from decoders.common.cost import Cost
from decoders.common.memo import derived
from decoders.common.stopping import may_stop
from decoders.errors import TooLarge
from decoders.factors.lattice import Nodes, StepArcs, lattice_of
from decoders.factors.transitions import (
    SPARSE_STATES,
    FreeTransitions,
    SparseTransitions,
    Transitions,
)
from decoders.inference.candidates.passes import Candidates
from decoders.model.candidates import NO_KEYS, common_keys, distinct, keyed_rows, listed_at
from decoders.model.constraints import read_allowed
from decoders.model.model import Model
from decoders.model.observations.columns import count_steps
from decoders.model.transitions import Keyed, keyed_moves, read_step_arcs

DECODING = ("viterbi", "posterior", "posterior_viterbi")
TABLES = {"backpointers": 4, "trellis": 8, "marginals": 8, "filtered": 8}  # bytes for a cell
PARTS = unrolled.PARTS.union(TABLES)
FREE_STATES = 4096  # with no transitions and more states, even dense scores go to a lattice
BLOCK_MOVES = 128  # keyed matrices that are read at a time
MOST_CELLS = 2**29  # of one such table

# While they are read, built and decoded.
FIXED, STEP, NODE, ARC = Cost(4 * 10**6, 2**16), Cost(20_000, 400), Cost(3000, 240), Cost(1500, 136)
BYTE_OPERATIONS = 10  # what a byte of memory is worth, in choosing the way


class Listing(NamedTuple):
    """Upper bounds on the size of a lattice, from a request that has not been read."""

    steps: int
    nodes: int
    arcs: int
    keyed: bool  # whether the observations are keyed `log_scores`
    moves: list[Keyed] | None  # the `step_transitions`


def may_list(model: Model, observations: Any) -> bool:
    """Whether a request may go to a lattice for its observations alone."""
    transitions = model.factors.transitions
    vast = model.n_states > FREE_STATES or transitions.refusal is not None
    return (vast and isinstance(transitions, FreeTransitions)) or _is_keyed(model, observations)


def _is_keyed(model: Model, observations: Any) -> bool:
    scores = model.n_states >= SPARSE_STATES and model.emission.type == "log_scores"
    return scores and type(observations) is list and dict in map(type, observations)


def listing_of(
    model: Model, options: Options, observations: Any, allowed_states: Any, step_transitions: Any
) -> Listing | None:
    """The size of the request's lattice; None if it is to be decoded over all states."""
    q, transitions = model.n_states, model.factors.transitions
    lists = allowed_states is not None or step_transitions is not None
    if q < SPARSE_STATES or not (lists or may_list(model, observations)):
        return None
    steps = count_steps(observations)
    moves = None if step_transitions is None else keyed_moves(step_transitions, steps - 1)
    if not steps or (step_transitions is not None and moves is None):
        return None
    if not _serves(model, options.query(model)):
        if transitions.refusal:  # now, before a table of all states is read
            transitions.refusal()
        return None
    keyed = observations if _is_keyed(model, observations) else None
    listing = _count(model, steps, keyed, allowed_states, moves)
    # The other way takes, for each step: backpointers, the scores as read, and a full matrix.
    tables = 2 * q + (16 * q if keyed else 0) + (0 if moves is None else 80 * q * q)
    over_all = steps * (transitions.count + 8 * q + BYTE_OPERATIONS * tables)
    own = _of_lattice(listing)
    pays = own.operations + BYTE_OPERATIONS * own.bytes < over_all
    return listing if pays or transitions.refusal else None


def _serves(model: Model, query: Query) -> bool:
    plain = model.factors.plain_chain and model.transition_slopes is None
    parts = PARTS.issuperset(query.include) and not unrolled.rates_entities(query)
    return plain and parts and query.algorithm in DECODING


def _count(
    model: Model, steps: int, keyed: list[Any] | None, allowed: Any, moves: list[Keyed] | None
) -> Listing:
    """A step has no more candidates than the shortest of its lists, but all lists are read."""
    q = model.n_states
    scored = ((t, one) for t, one in enumerate(keyed or ()) if one is not None)
    lists = [(t, len(one) if isinstance(one, dict) else q) for t, one in scored]
    for key, states in allowed.items() if isinstance(allowed, dict) else ():
        with suppress(TypeError, ValueError):  # it will be refused
            lists.append((int(key) % steps, count_steps(states)))
    entries = sum(count for _, count in lists)
    given = [sum(map(len, matrix.values())) for matrix in moves or ()]
    widths: dict[int, int] = {}
    for step, count in chain(lists, enumerate(given, 1)):
        widths[step] = min(widths.get(step, q), count)
    nodes = sum(widths.values()) + q * (steps - len(widths))
    arcs = _own_arcs(model.factors.transitions, steps, widths) if moves is None else sum(given)
    return Listing(steps, max(nodes, entries), arcs, keyed is not None, moves)


def _own_arcs(transitions: Transitions, steps: int, widths: dict[int, int]) -> int:
    """The model's arcs between candidates. A step that is not in `widths` has all states."""
    if isinstance(transitions, FreeTransitions):
        return 0  # one for each node, which `NODE` covers
    q, most = transitions.n_states, _most_arcs_into(transitions)
    narrowed = {*widths, *(step + 1 for step in widths)} - {0, steps}
    arcs = (widths.get(t, q) * min(widths.get(t - 1, q), most) for t in narrowed)
    full = (steps - 1 - len(narrowed)) * transitions.count
    return full + sum(min(count, transitions.count) for count in arcs)


@derived
def _most_arcs_into(transitions: Transitions) -> int:
    if isinstance(transitions, SparseTransitions):
        return int(np.bincount(transitions.targets).max(initial=0))
    return transitions.n_states


def _of_lattice(listing: Listing) -> Cost:
    return FIXED + STEP * listing.steps + NODE * listing.nodes + ARC * listing.arcs


def cost(model: Model, options: Options, listing: Listing) -> Cost:
    """That of `decode`, but for reading and scoring observations that are not keyed."""
    query, steps = options.query(model), listing.steps
    total = _of_lattice(listing) + Cost(response_numbers=steps * (1 + 4 * len(query.include)))
    for part in _tables(query):
        total += Cost(10, TABLES[part], 1) * (steps * model.n_states)
    # Each further path weighs the arcs into its nodes, and queues up to `n_best` followers.
    count, weighed = query.n_best or 0, listing.arcs + listing.nodes
    each = Cost(100 * weighed + 3000 * steps, 16 * steps + 1024, steps + 1)
    return total + (each + Cost(20_000, 256) * min(count, weighed)) * count


def _tables(query: Query) -> list[str]:
    nulls = () if query.algorithm == "viterbi" else ("backpointers", "trellis")
    return [part for part in query.include if part in TABLES and part not in nulls]


def decode(
    model: Model, options: Options, listing: Listing, observations: Any, allowed_states: Any
) -> Result:
    query, tables = options.query(model), _tables(options.query(model))
    if tables and listing.steps * model.n_states > MOST_CELLS:
        raise TooLarge(
            f"{tables[0]!r} would be a table of {listing.steps:,} steps by {model.n_states:,} "
            f"states; the fixed limit is {MOST_CELLS:,} cells. Leave it out of `include`: "
            "`include: []` gives the bare path.",
            path=("include",),
        )
    candidates = _read(model, options, listing, observations, allowed_states)
    result = unrolled.result_of(candidates, *_path(candidates, query.algorithm), query, model.tags)
    if "backpointers" in tables:
        result.backpointers = candidates.backpointers()
    if "trellis" in tables:
        result.trellis = candidates.table(candidates.forward(sums=False).values(), -np.inf)
    if "filtered" in tables:
        result.filtered = candidates.filtered()
    if query.n_best:
        result.alternatives = candidates.alternatives(query.n_best)
    return result


def _read(
    model: Model, options: Options, listing: Listing, observations: Any, allowed_states: Any
) -> Candidates:
    states, q, steps, lists, arcs = model.state_axis, model.n_states, listing.steps, [], None
    if listing.keyed:
        keyed = keyed_rows(states).read(observations, False)
        lists.append(keyed.listed)
    else:
        data = model.emission.read_in_slices(observations, options.unknown_symbols == "missing")
    if allowed_states is not None:
        limited, cell_steps, cell_states = read_allowed(allowed_states, states, steps)
        lists.append(listed_at(limited, cell_steps * q + cell_states, steps))
    if listing.moves is not None:
        blocks = deque(_read_arcs(model, listing.moves))
        targets = [NO_KEYS, *(distinct(block.steps * q + block.targets) for block in blocks)]
        lists.append(listed_at(np.arange(1, steps), np.concatenate(targets), steps))
        arcs = (blocks.popleft() for _ in range(len(blocks)))  # each is freed once it is used
    keys = common_keys(lists, steps, q)
    if listing.keyed:
        scores = keyed.at(keys, q)
    else:
        scores = pose(model, data, options).emissions.at(*np.divmod(keys, q))
    nodes = Nodes(keys[scores > -np.inf], steps, q)
    return Candidates(nodes, lattice_of(model.factors, nodes, scores[scores > -np.inf], arcs))


def _read_arcs(model: Model, moves: list[Keyed]) -> Iterator[StepArcs]:
    for first in range(0, len(moves), BLOCK_MOVES):
        may_stop()
        block = moves[first : first + BLOCK_MOVES]
        arcs = read_step_arcs(block, model.state_axis, model.exits, first)
        if model.tags:
            arcs.weights[~model.tags.may_follow(arcs.sources, arcs.targets)] = -np.inf
        yield arcs


def _path(candidates: Candidates, algorithm: str) -> tuple[Ints, float]:
    if algorithm == "viterbi":
        return unrolled.best_path(candidates)
    if candidates.log_likelihood() == -math.inf:
        raise lost_at(candidates.first_unreachable(), candidates.steps)
    if algorithm == "posterior":
        path = candidates.likeliest()
    else:
        lattice = candidates.lattice
        free = np.zeros(len(lattice.weights))
        unweighted = lattice._replace(scores=candidates.log_marginals(), weights=free)
        path = Candidates(candidates.nodes, unweighted).best_path()[0]
    return path, candidates.step_scores(path).item(-1)
