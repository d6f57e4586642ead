"""`sample`: a path and its observations, drawn from a model."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from decoders.common.arrays import Floats, Ints
from decoders.common.cost import Cost
from decoders.errors import REQUEST, NoPath, quoted
from decoders.factors.emission_scores import EmissionScores
from decoders.factors.factors import Factors
from decoders.inference.arcs import arcs_of
from decoders.inference.forward_backward.passes import Backward, Forward
from decoders.inference.paths import NO_DURATIONS
from decoders.inference.sampling import Ahead, draw_path
from decoders.model.model import Model, check_loaded

FREELY = Ahead(np.empty((0, 0)), np.empty((0, 0)), np.empty(0))


class Sample(NamedTuple):
    path: Ints
    observations: Any  # `decode` takes them as they are


def sample(model: Model, length: int, *, seed: int | None = None) -> Sample:
    """Run the model for `length` steps; a segment that is still running is cut there.

    Where that may give a path that the model forbids (by `final`, a tag scheme or a dead end), and
    for CRF kinds, the path is drawn in proportion to its factors among all paths of that length.
    """
    check_loaded(model)
    for name, number in {"length": length, "seed": 0 if seed is None else seed}.items():
        if isinstance(number, bool) or not isinstance(number, Integral) or number < 0:
            raise REQUEST.at(name).refuse(f"Give a whole number from 0 up, not {quoted(number)}.")
    random, factors, path = np.random.default_rng(seed), model.factors, np.empty(length, np.int64)
    model.emission.sample(path[:0], random)  # a family that cannot draw says so before any work
    if length and not (_runs_freely(model) and _draw_freely(factors, path, random)):
        _draw_steered(factors, path, random)
    path = factors.labels(path)
    return Sample(path, model.emission.sample(path, random))


def cost(model: Model, length: int) -> Cost:
    """An upper estimate for the path, without the observations."""
    factors = model.factors
    size = factors.size(length)
    if _runs_freely(model) and not _may_get_stuck(factors):
        return Cost(300 * length + 50 * (size.arcs + size.states * size.longest), 24 * length)
    return Cost(60 * size.pass_operations, 40 * size.cells + 32 * length)


def _runs_freely(model: Model) -> bool:
    return model.exits is not None and model.tags is None and not model.factors.end.any()


def _may_get_stuck(factors: Factors) -> bool:
    """Whether some state has no way on, or some segment may not be cut where it stands."""
    if factors.durations is not None and not factors.durations.cut_at_end:
        tables = factors.durations.closed, factors.durations.running
        if not np.array_equal(*np.isfinite(tables)):
            return True
    arcs = arcs_of(factors.transitions)
    allowed = np.append(0, (arcs.weights > -np.inf).cumsum())
    return not np.diff(allowed[arcs.offsets]).all()


def _draw_freely(factors: Factors, path: Ints, random: np.random.Generator) -> bool:
    """Whether the model allows the path that came of it."""
    arcs, durations = arcs_of(factors.transitions), factors.durations
    running = np.exp(arcs.weights).cumsum()
    running -= np.append(0, running)[arcs.offsets[:-1]].repeat(np.diff(arcs.offsets))
    tables = NO_DURATIONS if durations is None else np.exp(durations.tables[:2]).cumsum(axis=2)
    state, chances = _first(factors.start, random), random.random((len(path), 2))
    last = draw_path(state, arcs._replace(weights=running), tables, FREELY, chances, path)
    if durations is None or not last:
        return bool(last)
    return bool(durations.last[last < len(path)][path[-1], last - 1] > -np.inf)


def _draw_steered(factors: Factors, path: Ints, random: np.random.Generator) -> None:
    steps, states = len(path), factors.n_states
    unseen = EmissionScores(
        np.zeros(steps, np.int64), lambda rows: (np.zeros((1, states)), rows), states, steps
    )
    keep = ["leaves" if factors.durations is None else "enters"]
    forward = Forward(factors, unseen, np.array([0]), np.array([steps]), True, keep)
    if forward.log_likelihoods[0] == -np.inf:
        detail = f"The model has no path of {steps:,} steps; ask for another length."
        raise NoPath(detail, path=("length",))
    tables = Backward(forward, ["enters", "leaves"]).tables
    # The backward pass leaves a cell that a path enters, and the reverse.
    entering, leaving = (table.reshape(steps, states) for table in (tables.leaves, tables.enters))
    leaving += forward.scales.cumsum()[:, None]  # segments of any length are then on one scale
    durations = NO_DURATIONS if factors.durations is None else factors.durations.tables
    ahead = Ahead(entering, leaving, np.empty(max(states, durations.shape[2])))
    state = _first(factors.start + entering[0], random)
    draw_path(
        state, arcs_of(factors.transitions), durations, ahead, random.random((steps, 2)), path
    )


def _first(weights: Floats, random: np.random.Generator) -> int:
    """A state in proportion to these log weights, by the Gumbel trick."""
    return int((weights - weights.max() + random.gumbel(size=len(weights))).argmax())
