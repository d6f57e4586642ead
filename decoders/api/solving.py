"""From a `Problem` to its `Result`: the algorithm's path, then the parts that were asked for."""

from decoders.api.algorithms import ALGORITHMS
from decoders.api.answers import ANSWERS
from decoders.api.problem import Problem
from decoders.api.result import Result


def solve(problem: Problem) -> Result:
    name = problem.query.algorithm
    if problem.emissions.steps:
        return complete(problem, ALGORITHMS[name].run(problem))
    # The empty path is the only one, so every algorithm finds what Viterbi does.
    result = ALGORITHMS["viterbi"].run(problem)
    if name != "viterbi":
        result.backpointers = result.durations = result.trellis = None
    return complete(problem, result)


def complete(problem: Problem, result: Result) -> Result:
    """Add the parts that were asked for to an algorithm's path."""
    result.algorithm, result.include = problem.query.algorithm, problem.query.include
    result.missing_covariates = problem.missing_covariates()
    for part in problem.query.include:
        if fill := ANSWERS[part].fill:
            fill(problem, result)
    labels = problem.factors.labels
    if result.alternatives and problem.factors.second_order:
        result.alternatives = [one._replace(path=labels(one.path)) for one in result.alternatives]
    result.path = labels(result.path)
    return result
