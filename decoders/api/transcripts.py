"""Decoding under a `transcript`.

A transcript is a model of its own, whose states are its positions. Any algorithm solves that, and
the result is mapped back. As this takes tables of steps by positions, the usual requests to a
first-order chain go to an `Aligner`, which needs none.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from decoders.api import unrolled
from decoders.api.algorithms import ALGORITHMS
from decoders.api.answers import ANSWERS
from decoders.api.options import Options
from decoders.api.problem import Problem, Query
from decoders.api.result import Result
from decoders.api.solving import solve
from decoders.common.arrays import Floats
from decoders.common.cost import Cost, Size
from decoders.errors import REQUEST, NoPath, Unsupported
from decoders.factors.transcript import Transcript
from decoders.inference.alignment import passes
from decoders.inference.alignment.passes import Aligner, entry_segments
from decoders.inference.paths import Alternative, segments
from decoders.inference.viterbi.pieces import piece_steps
from decoders.model.constraints import read_transcript
from decoders.model.model import Model

ALIGNING = ("viterbi", "posterior_viterbi", "brute_force")
NULL_PARTS = frozenset({"backpointers", "trellis", "terms"})


def align(model: Model, problem: Problem, entries: Any, options: Options) -> Result:
    """The result for a problem of one sequence, whose path must spell `entries`."""
    if entries is None:
        raise REQUEST.at("transcript").refuse("Add a 'transcript', or remove 'blank'.")
    query, steps = options.alignment_query, problem.emissions.steps
    _check_applies(model, query)
    transcript = read_transcript(entries, options.blank, model.state_axis)
    _check_fits(transcript, steps)
    if steps and _needs_no_table(model, query, problem.factors.transitions.per_step):
        aligner = Aligner(problem.factors, transcript, problem.emissions)
        return unrolled.result_of(aligner, *unrolled.best_path(aligner), query, problem.tags)
    # With no steps there are no entries either, and any one position will do.
    transcript = transcript if steps else Transcript(transcript.entries, 0)
    return _by_positions(problem, transcript, options)


def _check_applies(model: Model, query: Query) -> None:
    if model.factors.second_order:
        detail = "Remove 'transcript': it does not apply to second-order chains."
        raise Unsupported(detail, path=("transcript",))
    if query.algorithm not in ALIGNING:
        able = ", ".join(map(repr, ALIGNING))
        raise Unsupported(f"With a transcript, use one of {able}.", path=("algorithm",))
    for part in query.include:
        if part not in unrolled.PARTS and part not in NULL_PARTS:
            detail = f"Leave {part!r} out: it does not apply with a transcript."
            raise Unsupported(detail, path=("include",))


def _check_fits(transcript: Transcript, steps: int) -> None:
    count, fewest = len(transcript.entries), transcript.fewest_steps
    if steps < fewest:
        blanks = f", and {fewest - count:,} for blanks between equal ones" * (fewest > count)
        detail = (
            f"The transcript needs at least {fewest:,} steps, one for each entry{blanks}; "
            f"the observations have {steps:,}."
        )
    elif steps and not len(transcript.labels):
        detail = "An empty transcript leaves no state for the steps; give entries, or a 'blank'."
    else:
        return
    raise NoPath(detail, path=("transcript",), step=steps - 1 if steps else None)


def _needs_no_table(model: Model, query: Query, per_step: bool) -> bool:
    return query.algorithm == "viterbi" and not (
        query.n_best or model.semi_markov or per_step or unrolled.rates_entities(query)
    )


def _by_positions(problem: Problem, transcript: Transcript, options: Options) -> Result:
    include = options.alignment_query.include
    labels, factors = transcript.labels, transcript.unrolled(problem.factors)
    tags = problem.tags and problem.tags.over(labels)
    emissions = problem.emissions.over(labels)
    result = solve(Problem(factors, emissions, _over_positions(options), tags, problem.offsets))
    result.path, result.include = labels[result.path], include
    result.missing_covariates = problem.missing_covariates()
    if result.marginals is not None:
        marginals = _by_label(result.marginals, transcript, problem.emissions.n_states)
        result.marginals = marginals if "marginals" in include else None
        if result.confidence is not None:
            result.confidence = marginals[np.arange(len(marginals)), result.path]
    if result.segments is not None:
        result.segments = entry_segments(transcript, result.segments)
    if result.alternatives is not None:
        result.alternatives = [
            Alternative(labels[path], score, entry_segments(transcript, segments(path)))
            for path, score, _ in result.alternatives
        ]
    return result


def _over_positions(options: Options) -> Query:
    """The confidence in a state sums the marginals of all its positions."""
    asked = set(options.alignment_query.include) - NULL_PARTS
    return options.asking(asked | {"marginals"} if "confidence" in asked else asked)


def _by_label(marginals: Floats, transcript: Transcript, n_states: int) -> Floats:
    order = transcript.labels.argsort(kind="stable")
    states, firsts = np.unique(transcript.labels[order], return_index=True)
    sums = np.zeros((len(marginals), n_states))
    sums[:, states] = np.add.reduceat(marginals[:, order], firsts, axis=1)
    return np.minimum(sums, 1.0, out=sums)


def cost(model: Model, options: Options, steps: int, entries: int, per_step: bool) -> Cost:
    """That of `align`, but for reading and scoring the observations."""
    query, total = options.alignment_query, Cost(1000, 256) * entries + Cost(300, 96) * steps
    entries = min(entries, steps)  # a longer one is refused once it has been read
    per_step = per_step or model.transition_slopes is not None
    total += Cost(response_numbers=4 * entries + steps * (1 + 2 * len(query.include)))
    smooths = "marginals" in query.include or "confidence" in query.include
    by_state = Cost(10, 8, 1) * (steps * model.n_states)
    if _needs_no_table(model, query, per_step):
        total += passes.cost(steps, entries, "log_likelihood" in query.include, smooths)
        return total + by_state * ("marginals" in query.include)
    positions = max(entries if options.blank is None else 2 * entries + 1, 1)
    arcs = positions**2 if per_step else 3 * positions
    size = Size(steps, positions, arcs, model.factors.size(steps).longest, query.n_best or 0)
    durations = 0 if model.factors.durations is None else model.factors.durations.longest
    total += Cost(1000, 256) * (arcs + (positions + 16) * durations)  # the model of the positions
    total += Cost(100, 64) * (steps * arcs if per_step else 0)
    total += Cost(40, 8 * smooths) * size.cells + by_state * smooths
    total += Cost(0, 64 * entries, 3 * entries) * size.n_best + _path_cost(query, size)
    for part in _over_positions(options).include:
        total += replace(ANSWERS[part].cost(size), response_numbers=0)
    return total


def _path_cost(query: Query, size: Size) -> Cost:
    """Viterbi runs a long sequence in pieces, each from a checkpoint, and may repeat them."""
    piece = piece_steps(size)
    if query.algorithm != "viterbi" or size.n_best or size.steps < 4 * piece:
        return ALGORITHMS[query.algorithm].cost(size)
    checkpoints = 24 * size.states * (size.longest + 1) * (size.steps // piece + 2)
    held = ALGORITHMS["viterbi"].cost(size._replace(steps=4 * piece)).bytes
    return Cost(3 * size.pass_operations, checkpoints + held)
