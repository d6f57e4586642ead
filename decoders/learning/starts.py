"""Where EM starts: from guesses, from the caller's model, or for an `hsmm` from a fitted `hmm`."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from decoders.common.arrays import Floats, Ints
from decoders.common.cost import Cost
from decoders.common.schema import parse
from decoders.errors import REQUEST, quoted
from decoders.learning.corpus import matching
from decoders.learning.durations import DurationLaw
from decoders.learning.generative import GenerativeFit, Parameters
from decoders.model.document import ModelDocument
from decoders.model.emissions.clustering import (
    SAMPLE,
    clustering_operations,
    clusters,
    logarithms,
    ranks,
)
from decoders.model.emissions.estimation import Responsibilities
from decoders.model.model import Model
from decoders.model.tables.distributions import normalized

MOVES = 6  # the most split-and-merge moves that are tried at a time
STAY = 0.8  # in a guessed chain
ROUNDS = 10  # of k-means
REPEAT = 0.01  # that a segment is followed by one of its own state, which lets a run outlast D
MEANS_TO_LONGEST = 6


class Guess(NamedTuple):
    """A start, in terms that suit every family."""

    weights: Floats  # T×Q: how much each step counts in each state's first estimate
    moves: Floats  # Q×Q, to which the transitions are proportional


def estimated(fit: GenerativeFit, guesses: Sequence[Guess]) -> Parameters:
    """The starts that these guesses give, side by side."""
    weights = np.stack([guess.weights for guess in guesses], axis=2).reshape(fit.corpus.steps, -1)
    gamma = Responsibilities.of_marginals(weights, len(guesses))
    chain = fit.chain.guess(np.stack([guess.moves for guess in guesses]))
    return Parameters(chain, fit.estimator.estimate(gamma, None))


def guesses(fit: GenerativeFit) -> Iterator[Guess]:
    """The starts, until time is up: from clusters of the steps, and in turn from stretches of time.

    Clusters find states that lie apart. Stretches find those that overlap but last, and they need
    no coordinates.
    """
    q, steps, points = fit.n_states, fit.corpus.steps, fit.estimator.grouped_points
    if points is not None:
        work = clustering_operations(min(steps, SAMPLE + 20 * q), q, points.shape[1])
        fit.budget.admit(Cost(work + 30 * q * points.size, 48 * points.size))
    for index in range(fit.request.n_restarts):
        if index and fit.budget.spent():
            return
        random = np.random.default_rng([fit.request.seed, index])
        weights, clustered = np.zeros((steps, q)), points is not None and index % 2 == 0
        lasting = index % 3 < 2  # the other starts suit states that change at every step
        if points is not None and clustered:
            weights[np.arange(steps), _clustered(points, q, index // 2, random)] = 1.0
        else:
            length = min(int(4 * 25 ** random.random()) if lasting else 2, steps // q + 1, steps)
            firsts = random.choice(steps - length + 1, (q, 1), replace=steps - length + 1 < q)
            weights[firsts + np.arange(length), np.arange(q)[:, None]] = 1.0
        if fit.corpus.labels is not None:
            weights = _with_labels(weights * (index != 1), fit.corpus.labels)
        # A little of every step keeps a state off zeros and single points. But that would blur
        # levels which lie decades apart, so the first clusters go without it.
        if not clustered or index > 4 or fit.tags:
            weights += 1 / steps
        weights *= random.uniform(0.9, 1.1, q)  # states that start alike would stay alike
        moves = STAY * np.eye(q) + (1 - STAY) / q if lasting else random.exponential(size=(q, q))
        yield Guess(weights, moves)


def _clustered(points: Floats, count: int, turn: int, random: np.random.Generator) -> Ints:
    """Each step's cluster: in turn by values, logarithms, ranks, bare seeds and one feature."""
    sample = random.choice(len(points), min(len(points), SAMPLE + 20 * count), replace=False)
    match turn % 5:
        case 1:
            points = logarithms(points, sample)
        case 2:
            points = ranks(points, sample)
        case 4:
            points = logarithms(points[:, [random.integers(points.shape[1])]], sample)
    return clusters(points, count, 0 if turn % 5 == 3 else ROUNDS, random, sample)


def _with_labels(weights: Floats, labels: Ints) -> Floats:
    """The guess with its states matched to the labels, which then settle their own steps."""
    known, overlap = np.flatnonzero(labels >= 0), np.zeros((weights.shape[1],) * 2)
    np.add.at(overlap, labels[known], weights[known])
    weights = weights.take(matching(overlap), axis=1)
    weights[known] = 0.0
    weights[known, labels[known]] = 1.0
    return weights


def with_durations(fit: GenerativeFit, model: Parameters) -> Parameters:
    """The `hsmm` whose durations are about the geometric ones of this `hmm`."""
    sequence, transitions = fit.corpus.longest, model.chain.transitions[0]
    stay = np.diag(transitions).clip(0.2, 1 - 1 / (sequence + 2))
    longest = fit.longest(min(10 + MEANS_TO_LONGEST / (1 - stay.max()), sequence))
    table = normalized(stay[:, None] ** np.arange(longest) + 1e-12)
    own = np.eye(fit.n_states)
    repeat = np.maximum(REPEAT, stay**longest)[:, None]
    moves = normalized(transitions * (1 - own) + 1e-6) * (1 - repeat) + own * repeat
    chain = fit.chain.guess(moves[None], model.chain.initial)
    return Parameters(chain, model.emission, DurationLaw.like(fit.law_type, table))


def given(fit: GenerativeFit, start: Model) -> Parameters:
    """The caller's model, whose zeros the fit then keeps."""
    factors, asked, law = start.factors, fit.request.duration, None
    if factors.durations:
        duration = parse(ModelDocument, start.document()).duration
        assert duration
        law = DurationLaw.written(duration, factors.durations.closed.later)
        if asked and (asked.type != law.type or asked.max not in (None, law.table.shape[1])):
            detail = f"Remove 'duration': the starting model's law, {quoted(law.type)}, is kept."
            raise REQUEST.at("duration").refuse(detail)
    states = np.arange(start.n_states)
    moves = np.exp(factors.transitions.between(states[:, None], states))
    fields, emission = {"initial": np.exp(factors.start), "transitions": moves}, start.emission
    if start.transition_slopes:
        fields["transition_slopes"] = start.transition_slopes.slopes
        emission = fit.scorer_of(start.document()["emission"])  # without the moves' covariates
    chain = fit.chain.read(fields)
    fit.chain.may_start, fit.chain.may_follow = chain.initial[0] > 0, chain.transitions[0] > 0
    return Parameters(chain, emission, law)
