"""The exact best path, in O(T·arcs) for chains and O(T·(arcs + Q·D)) for semi-Markov models."""

import math

from decoders.api.algorithms.base import Algorithm
from decoders.api.problem import Problem
from decoders.api.result import Result
from decoders.common.cost import Cost, Size
from decoders.errors import NoPath
from decoders.factors.emission_scores import EmissionScores
from decoders.factors.factors import Factors
from decoders.inference.n_best import n_best
from decoders.inference.paths import Alternative, segments
from decoders.inference.viterbi.best_paths import BestPaths, short_path, short_steps, viterbi
from decoders.inference.viterbi.frontier import first_unreachable
from decoders.inference.viterbi.layout import FEW_STATES
from decoders.simd.vector import LANES


def best_path(
    factors: Factors,
    emissions: EmissionScores,
    include: tuple[str, ...] = (),
    threads: int | None = 1,
) -> Result:
    steps = emissions.steps
    if steps < short_steps(factors) and steps <= emissions.span and "trellis" not in include:
        path, score, sources = short_path(factors, *emissions.block(0, steps))
        if score > -math.inf:
            result = Result(path, score)
            if "backpointers" in include:
                result.backpointers = sources[:-LANES].reshape(steps, factors.n_states)
            return result
    return _possible(viterbi(factors, emissions, None, include, threads), factors, emissions)


def result_of(best: BestPaths, score: float) -> Result:
    result = Result(best.path, score, best.segmentation)
    result.backpointers, result.durations = best.backpointers, best.durations
    result.trellis = best.trellis
    return result


def _possible(best: BestPaths, factors: Factors, emissions: EmissionScores) -> Result:
    if (score := best.scores.item()) == -math.inf:
        raise no_path(factors, emissions)
    return result_of(best, score)


def no_path(factors: Factors, emissions: EmissionScores) -> NoPath:
    """The error for a sequence that has no path, with the step at which the last one is lost."""
    return lost_at(first_unreachable(factors, emissions), emissions.steps)


def lost_at(step: int, steps: int, first: int = 0) -> NoPath:
    """No path reaches `step`; if that is `steps`, none ends. The request begins at step `first`."""
    if step == steps:
        return NoPath(
            "No path can end at the last step. Check 'final', the tag scheme and the durations; "
            "censoring lets the recording cut a segment short.",
            path=("observations", step - 1 - first) if step > first else ("final",),
            step=step - 1,
        )
    return NoPath(
        f"No path reaches step {step}: every state is impossible there, given the steps before it. "
        "Check that observation and the constraints, or smooth the model's zeros.",
        path=("observations", step - first),
        step=step,
    )


def _run(problem: Problem) -> Result:
    factors, emissions, count = problem.factors, problem.emissions, problem.query.n_best
    if count and emissions.steps:
        best, ranked = n_best(factors, emissions, count, problem.query.include)
        result = _possible(best, factors, emissions)
        result.alternatives = ranked
        return result
    result = best_path(factors, emissions, problem.query.include, problem.threads)
    if count:  # the empty path is the only one
        spans = segments(result.path) if factors.durations else None
        result.alternatives = [Alternative(result.path, result.score, spans)]
    return result


def cost(size: Size) -> Cost:
    backpointers = size.cells * (4 if size.states >= 2**15 else 2) * (2 if size.longest else 1)
    best = Cost(size.pass_operations, backpointers + 32 * size.steps, size.steps)
    if size.states <= FEW_STATES and not size.longest:  # a piece in lanes, on each thread
        best += Cost(bytes=(16 * size.states + 96) * min(size.steps, 2**16 + size.steps // 3))
    return best + _ranking_cost(size) if size.n_best else best


def _ranking_cost(size: Size) -> Cost:
    """At worst no two paths ever join, and each weighs the options of all its decisions."""
    count = min(size.n_best, size.candidates)
    walking = count * size.steps * (200 + 10 * size.arcs // size.states + 30 * size.longest)
    tables = 48 * size.cells + 24 * size.steps + 8 * count * size.steps * (2 if size.longest else 1)
    return Cost(walking, tables) + size.of_alternatives()


ALGORITHM = Algorithm(_run, cost, ranks=True)
