"""The passes over one problem. They run once, and keep only what its request needs."""

import numpy as np

from decoders.arrays import Floats
from decoders.factors.structure import Factors
from decoders.problem import Problem
from decoders.size import Cost, Size
from decoders.sums.passes import Backward, Forward

FIRST, ALL = np.zeros(1, np.int64), slice(None)
POSTERIOR_ALGORITHMS = ("posterior", "posterior_viterbi")
# The passes of the dearest case: scaled, its upper bound, and then log space.
PASS_OPERATIONS = 14


def forward_of(problem: Problem) -> Forward:
    """The forward pass: scaled if that is proved safe, else in log space."""
    if Forward not in problem.shared:
        problem.shared[Forward] = _scaled(problem) or _forward(problem, logs=True)
    forward: Forward = problem.shared[Forward]
    return forward


def backward_of(problem: Problem) -> Backward:
    if Backward not in problem.shared:
        keep = ("enters", "leaves") if _rates_spans(problem) else ()
        in_place = not keep and "filtered" not in problem.include
        problem.shared[Backward] = Backward(forward_of(problem), ALL, keep, in_place=in_place)
    backward: Backward = problem.shared[Backward]
    return backward


def log_marginals(problem: Problem) -> Floats:
    """By passes of their own in log space, where nothing that is possible underflows."""
    factors, chain = problem.factors, problem.factors.lengths is None
    forward = Forward(
        factors,
        problem.evidence,
        FIRST,
        np.array([problem.evidence.steps]),
        True,
        ["leaves" if chain else "enters"],
    )
    backward = Backward(forward, ALL, ["enters"] if chain else [])
    if not chain:
        return backward.credit.shares[:, : factors.n_states]
    by_state = forward.tables.leaves + backward.tables.enters
    sums: Floats = np.logaddexp.reduce(
        by_state.reshape(len(by_state), -1, factors.n_labels), axis=1
    )
    return sums


def marginals_of(problem: Problem) -> Floats:
    return by_label(problem.factors, backward_of(problem).marginals)


def by_label(factors: Factors, probabilities: Floats) -> Floats:
    """A table over the model's own states, from one over the pairs of a second-order chain."""
    if not factors.second_order:
        return probabilities
    q = factors.n_labels
    sums: Floats = np.minimum(probabilities.reshape(-1, q + 1, q).sum(axis=1), 1.0)
    return sums


def _scaled(problem: Problem) -> Forward | None:
    if not problem.factors.courses.scalable:
        return None
    forward = _forward(problem, logs=False)
    safe = forward.safe_throughout() if "filtered" in problem.include else forward.safe()[0]
    return forward if safe else None


def _forward(problem: Problem, logs: bool) -> Forward:
    include, chain, keep = problem.include, problem.factors.lengths is None, []
    if "filtered" in include:
        keep += ["leaves" if chain else "running"]
    if (
        "marginals" in include
        or "confidence" in include
        or problem.options.algorithm in POSTERIOR_ALGORITHMS
    ):
        keep += ["leaves" if chain else "enters"]
    if _rates_spans(problem):
        keep += ["enters", "leaves"]
    evidence = problem.evidence
    return Forward(problem.factors, evidence, FIRST, np.array([evidence.steps]), logs, keep)


def _rates_spans(problem: Problem) -> bool:
    include = problem.include
    return "confidence" in include and ("segments" in include or "entities" in include)


def cost(size: Size, passes: int, tables: int) -> Cost:
    """That of some passes, and some T×Q tables besides obs. Semi-Markov ones fill whole vectors."""
    cells = size.steps * (size.states + 16 * bool(size.longest))
    held = 8 * (tables + 1) * cells + 24 * size.steps if tables else 0
    return Cost(passes * PASS_OPERATIONS * size.pass_operations, held)
