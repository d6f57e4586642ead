"""`sample`: a path and its observations, drawn from a model."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from decoders.api import posteriors
from decoders.common.arrays import Ints
from decoders.common.cost import Cost
from decoders.errors import REQUEST, NoPath, quoted
from decoders.factors.factors import Factors
from decoders.inference.arcs import arcs_of
from decoders.inference.sampling import draw_freely, draw_steered
from decoders.model.model import Model, check_loaded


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
    drawn = not length or (_runs_freely(model) and draw_freely(factors, path, random))
    if not (drawn or draw_steered(factors, path, random)):
        detail = f"The model has no path of {length:,} steps; ask for another length."
        raise NoPath(detail, path=("length",))
    path = factors.labels(path)
    return Sample(path, model.emission.sample(path, random))


def cost(model: Model, length: int) -> Cost:
    """An upper estimate for the path, without the observations."""
    factors = model.factors
    size = factors.size(length)
    if _runs_freely(model) and not _may_get_stuck(factors):
        return Cost(300 * length + 50 * (size.arcs + size.states * size.longest), 24 * length)
    return posteriors.cost(size, 6, 6, blocks=20) + Cost(bytes=32 * length)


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
