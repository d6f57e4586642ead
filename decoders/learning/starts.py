"""Where EM starts: from a guess, from the caller's model, or for an `hsmm` from a fitted `hmm`."""

import numpy as np

from decoders.common.arrays import Floats
from decoders.common.schema import parse
from decoders.errors import REQUEST, Unsupported, quoted
from decoders.learning.durations import DurationLaw
from decoders.learning.generative import GenerativeFit, Parameters
from decoders.model.document import ModelDocument
from decoders.model.emissions.clustering import SAMPLE, clusters
from decoders.model.emissions.estimation import Responsibilities
from decoders.model.model import Model
from decoders.model.tables.distributions import normalized

STAY = 0.8  # in a guessed chain
REPEAT = 0.01  # that a segment is followed by one of its own state, which lets a run outlast D
MEANS_TO_LONGEST = 6


def guessed(fit: GenerativeFit, index: int) -> Parameters:
    """Start number `index`: from clusters of the steps, or in turn from stretches of time.

    Clusters find states that lie apart. Stretches find those that overlap but last, and they need
    no coordinates.
    """
    q, steps, points = fit.n_states, fit.corpus.steps, fit.estimator.points
    random = np.random.default_rng([fit.request.seed, index])
    weights = np.full((steps, q), 1 / steps)  # so no state starts out with a zero, or on one point
    if points is not None and index % 2 == 0:
        sample = random.choice(steps, min(steps, SAMPLE + 20 * q), replace=False)
        weights[sample, clusters(points[sample], q, 0 if index % 4 else 10, random)] += 1
    else:
        length = min(int(4 * 25 ** random.random()), steps // q + 1, steps)
        firsts = random.choice(steps - length + 1, (q, 1), replace=steps - length + 1 < q)
        weights[firsts + np.arange(length), np.arange(q)[:, None]] += 1
    weights *= random.uniform(0.9, 1.1, q)  # states that start alike would stay alike
    stay = 0.0 if index % 3 == 2 else STAY
    chain = fit.allowed(moves=stay * np.eye(q) + (1 - stay) / q)
    return Parameters(
        *chain, fit.estimator.estimate(Responsibilities.of_marginals(weights), None, random)
    )


def with_durations(fit: GenerativeFit, model: Parameters) -> Parameters:
    """The `hsmm` whose durations are about the geometric ones of this `hmm`."""
    sequence = int(np.diff(fit.corpus.offsets).max())
    stay = np.diag(model.transitions).clip(0.2, 1 - 1 / (sequence + 2))
    longest = fit.longest(min(10 + MEANS_TO_LONGEST / (1 - stay.max()), sequence))
    table = normalized(stay[:, None] ** np.arange(longest) + 1e-12)
    own = np.eye(fit.n_states)
    repeat = np.maximum(REPEAT, stay**longest)[:, None]
    moves = normalized(model.transitions * (1 - own) + 1e-6) * (1 - repeat) + own * repeat
    return Parameters(
        *fit.allowed(model.initial, moves), model.emission, DurationLaw.like(fit.law_type, table)
    )


def given(fit: GenerativeFit, start: Model) -> Parameters:
    """The caller's model, whose zeros the fit then keeps."""
    factors, asked, law = start.factors, fit.request.duration, None
    if factors.second_order:
        raise Unsupported("EM fits first-order models only.", path=("start", "second_order"))
    if factors.durations:
        duration = parse(ModelDocument, start.document()).duration
        assert duration
        law = DurationLaw.written(duration, factors.durations.closed.later)
        if asked and (asked.type != law.type or asked.max not in (None, law.table.shape[1])):
            detail = f"Remove 'duration': the starting model's law, {quoted(law.type)}, is kept."
            raise REQUEST.at("duration").refuse(detail)
    moves: Floats = np.zeros((start.n_states, start.n_states))
    moves[factors.transitions.sources, factors.transitions.targets] = np.exp(
        factors.transitions.weights
    )
    initial, moves = fit.allowed(np.exp(factors.start), moves)
    fit.may_start, fit.may_follow = initial > 0, moves > 0
    return Parameters(initial, moves, start.emission, law)
