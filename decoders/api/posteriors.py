"""The passes over one problem. They run once, and keep only what its request needs."""

from collections.abc import Collection

import numpy as np

from decoders.api.problem import Problem
from decoders.common.arrays import Floats
from decoders.common.cost import Cost, Size
from decoders.factors.factors import Factors
from decoders.inference.forward_backward.courses import courses_of
from decoders.inference.forward_backward.passes import Backward, Forward
from decoders.inference.forward_backward.safety import safe, safe_throughout

FIRST = np.zeros(1, np.int64)
BOTH = ("enters", "leaves")
# Against a pass of Viterbi: the dearest is one in log space, after both scaled ones have failed.
PASS_COST, SEMI_MARKOV_PASS_COST = 8, 14


def forward_of(problem: Problem) -> Forward:
    """Scaled if that is proved safe, else in log space."""
    if Forward not in problem.shared:
        keep = _tables(problem)
        problem.shared[Forward] = _scaled(problem, keep) or _forward(problem, True, keep)
    forward: Forward = problem.shared[Forward]
    return forward


def backward_of(problem: Problem) -> Backward:
    if Backward not in problem.shared:
        keep = BOTH if _rates_spans(problem) else ()
        in_place = not keep and "filtered" not in problem.include
        problem.shared[Backward] = Backward(forward_of(problem), keep, in_place=in_place)
    backward: Backward = problem.shared[Backward]
    return backward


def marginals_of(problem: Problem) -> Floats:
    return by_label(problem.factors, backward_of(problem).marginals)


def log_marginals(problem: Problem) -> Floats:
    """By passes of their own in log space, where nothing that is possible underflows."""
    labels = problem.factors.n_labels
    if problem.factors.durations is not None:
        return Backward(_forward(problem, True, ["enters"])).credit.shares[:, :labels]
    forward = _forward(problem, True, ["leaves"])
    by_state = forward.tables.leaves + Backward(forward, ["enters"]).tables.enters
    sums: Floats = np.logaddexp.reduce(by_state.reshape(len(by_state), -1, labels), axis=1)
    return sums


def by_label(factors: Factors, probabilities: Floats) -> Floats:
    """A table over the model's own states, from one over the pairs of a second-order chain."""
    if not factors.second_order:
        return probabilities
    q = factors.n_labels
    sums: Floats = np.minimum(probabilities.reshape(-1, q + 1, q).sum(axis=1), 1.0)
    return sums


def cost(size: Size, passes: int, tables: int) -> Cost:
    """That of some passes and some T×Q tables, whose rows are whole vectors if semi-Markov."""
    cells = size.steps * (size.states + 16 * bool(size.longest))
    ages = 16 * (size.states + 16) * (size.longest + 16)
    each = (SEMI_MARKOV_PASS_COST if size.longest else PASS_COST) * size.pass_operations
    return Cost(passes * each, 8 * tables * (cells + size.steps) + ages)


def _tables(problem: Problem) -> list[str]:
    """Those of the forward pass that the request will read."""
    include, chain = problem.include, problem.factors.durations is None
    keep = list(BOTH) if _rates_spans(problem) else []
    if "filtered" in include:
        keep.append("leaves" if chain else "running")
    if (
        "marginals" in include
        or "confidence" in include
        or "posterior" in problem.options.algorithm
    ):
        keep.append("leaves" if chain else "enters")
    return keep


def _rates_spans(problem: Problem) -> bool:
    include = problem.include
    return "confidence" in include and ("segments" in include or "entities" in include)


def _scaled(problem: Problem, keep: Collection[str]) -> Forward | None:
    if not courses_of(problem.factors).scalable:
        return None
    forward = _forward(problem, False, keep)
    proved = safe_throughout(forward) if "filtered" in problem.include else safe(forward)[0]
    return forward if proved else None


def _forward(problem: Problem, logs: bool, keep: Collection[str]) -> Forward:
    emissions = problem.emissions
    return Forward(problem.factors, emissions, FIRST, np.array([emissions.steps]), logs, keep)
