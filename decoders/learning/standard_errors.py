"""Standard errors, from the observed information: minus the Hessian of the log-likelihood."""

from itertools import combinations, pairwise
from typing import Any

import numpy as np

from decoders.common.arrays import Floats
from decoders.errors import NoPath, TooLarge
from decoders.learning.coordinates import Coordinates, Direction, Probe
from decoders.learning.expectation import log_likelihood
from decoders.learning.generative import Fields, GenerativeFit, Held, Parameters

MOST_PARAMETERS = 200
PRESSING = 0.9  # standard errors to the peak, from which a parameter is held back by its bound
SINGULAR = 1e-5  # an eigenvalue of the scaled information, below which the data tell nothing


def check_size(fit: GenerativeFit, model: Parameters, held: Held) -> None:
    """Refuse standard errors of too many parameters, before the fit is spent on them."""
    if not fit.request.standard_errors:
        return
    count = fit.count(fit.selected(model, 0), held)
    if count > MOST_PARAMETERS:
        detail = f"Standard errors are for up to {MOST_PARAMETERS} parameters, not {count:,}."
        raise TooLarge(detail, path=("standard_errors",))


def standard_errors(fit: GenerativeFit, model: Parameters, held: Held) -> Fields | None:
    """Shaped like the document, with None for what is fixed or on a bound; None if time is up."""

    def value(nearby: Parameters | None) -> float:
        try:
            return log_likelihood(fit, nearby) if nearby else -np.inf
        except NoPath:
            return -np.inf

    around = Coordinates(fit, model)
    frees = fit.free(model, held)
    centre = value(model)
    probes: list[tuple[Direction, Probe]] = []
    for direction in around.directions(frees):
        if fit.budget.spent():
            return None
        probe = around.probe(value, centre, direction)
        if probe and probe.slope**2 < PRESSING**2 * probe.curvature:
            probes.append((direction, probe))

    # Each parameter is measured in its own probe's step, so the information is well scaled.
    drops = np.diag([probe.curvature * probe.step**2 for _, probe in probes])
    for i, j in combinations(range(len(probes)), 2):
        if fit.budget.spent():
            return None
        pair = probes[i], probes[j]
        both = (around.moved(*((way, sign * p.step) for way, p in pair)) for sign in (1, -1))
        joint = 2 * centre - sum(map(value, both))
        drops[i, j] = drops[j, i] = (joint - drops[i, i] - drops[j, j]) / 2
    root = _covariance_root(drops) * np.array([probe.step for _, probe in probes])[:, None]

    report: Fields = {}
    for free in frees:
        loadings = np.zeros((free.numbers.size, len(probes)))
        for row, ((path, cells, signs), _) in zip(root, probes, strict=True):
            if path == free.path:
                loadings[cells] += signs[:, None] * row
        errors = np.sqrt((loadings**2).sum(axis=1)).reshape(free.numbers.shape)
        _put(report, free.path, np.where(errors > 0, errors, np.array(None)).tolist())
    return report


def _covariance_root(information: Floats) -> Floats:
    """R, with R·Rᵀ the inverse of the information. What that leaves open has a row of NaN."""
    known = np.flatnonzero(np.isfinite(information).all(axis=1))
    scales = np.sqrt(information.diagonal()[known])
    values, vectors = np.linalg.eigh(information[known][:, known] / scales / scales[:, None])
    flat = values < SINGULAR
    rows = vectors * ~flat / np.sqrt(np.maximum(values, SINGULAR)) / scales[:, None]
    rows[(vectors[:, flat] ** 2).sum(axis=1) > 1e-3] = np.nan
    root = np.full(information.shape, np.nan)
    root[known] = np.pad(rows, ((0, 0), (0, len(information) - len(known))))
    return root


def _put(nest: Any, path: tuple[str | int, ...], value: Any) -> None:
    """Set `path` in nested objects and lists, making those on the way."""
    for key, following in pairwise(path):
        if isinstance(key, int):
            nest.extend({} for _ in range(key + 1 - len(nest)))
        else:
            nest.setdefault(key, [] if isinstance(following, int) else {})
        nest = nest[key]
    nest[path[-1]] = value
