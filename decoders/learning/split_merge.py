"""Split-and-merge moves (Ueda and others, 2000), which take EM out of a local maximum.

There two states typically share one group of steps, or one has none, while another covers two
groups. A move merges the state that is missed least into its nearest neighbour, and splits the
state that gains most by it. All is judged by the scores, so the moves serve every family.
"""

from collections.abc import Iterator

import numpy as np

from decoders.common.arrays import Bools, Floats, log
from decoders.errors import REQUEST
from decoders.factors.emission_scores import EmissionScores, block_steps
from decoders.learning.em_run import EMRun
from decoders.learning.generative import GenerativeFit
from decoders.learning.starts import MOVES, ROUNDS, Guess
from decoders.model.emissions.clustering import SAMPLE, clusters, logarithms
from decoders.model.emissions.estimation import Responsibilities, ratio

MERGES = 2  # that are tried, each with the best splits
CHAIN_GAIN = 2.0  # nats a step: more than the chain and a refit add to the estimated gain of a move
WORST_SCORE = -1e30  # stands for a score of minus infinity, so that sums stay numbers
IDLE = 1e-3  # a state is idle with fewer steps than this, or if it is missed by fewer nats


def split_and_merged(run: EMRun, random: np.random.Generator) -> Iterator[Guess]:
    """The most promising moves of a single start, as new starts."""
    fit, gamma = run.fit, run.expected.gamma
    weights, scores = gamma.weights, _scores(run)
    losses = _losses(weights, scores)
    nearest = losses.argmin(axis=1)
    missed = np.where(run.collapsed[:, 0], -np.inf, losses.min(axis=1))
    halves = [_by_value(fit, weights, random), _by_score(weights, scores)]
    gains = np.stack([_gains(fit, weights, scores, half) for half in halves])
    del scores
    hopes = gains + CHAIN_GAIN * gamma.totals()
    ranked = [divmod(int(index), fit.n_states) for index in (-gains.ravel()).argsort(kind="stable")]
    for freed in missed.argsort(kind="stable")[:MERGES]:
        splits = [split for split in ranked if split[1] != freed and hopes[split] > missed[freed]]
        for way, state in splits[: MOVES // MERGES]:
            if fit.budget.spent():
                return
            moved = weights.copy()
            moved[:, nearest[freed]] += moved[:, freed]
            moved[:, freed] = weights[:, state] * halves[way][:, state]
            moved[:, state] = np.maximum(moved[:, state] - moved[:, freed], 0.0)
            yield Guess(moved, moved[:-1].T @ moved[1:] + 1 / fit.n_states)


def refuse_idle_states(run: EMRun) -> None:
    """Refuse the caller's start if EM left a state of it unused, or two of them equal."""
    fit, gamma = run.fit, run.expected.gamma
    if not fit.estimator.learns or fit.n_states == 1:
        return
    label, advice = fit.corpus.states.label, "or remove 'start' to search from default starts"
    if unused := np.flatnonzero(gamma.totals() < IDLE)[:8].tolist():
        raise REQUEST.at("start").refuse(
            f"From this start no step falls to {' or '.join(map(label, unused))}. Move it nearer "
            f"to the data, keep it with 'fixed', {advice}."
        )
    losses = _losses(gamma.weights, _scores(run))
    # States with different zeros have different roles, even where they emit alike.
    roles = fit.chain.may_follow.sum(axis=0) + fit.chain.may_follow.sum(axis=1)
    free = roles == 2 * fit.n_states
    equal = (np.maximum(losses, losses.T) < IDLE) & free & free[:, None]
    for first, second in np.argwhere(equal)[:1].tolist():
        raise REQUEST.at("start").refuse(
            f"From this start {label(first)} and {label(second)} end up equal. Give them different "
            f"emissions, {advice}."
        )


def _scores(run: EMRun) -> Floats:
    return np.maximum(run.fit.scores(run.model).table(), WORST_SCORE)


def _losses(weights: Floats, scores: Floats) -> Floats:
    """Q×Q: what i's steps would lose if j scored them, Σ_t γ_t(i)·(obs_t(i) − obs_t(j))."""
    totals = weights.T @ scores
    losses: Floats = np.abs(totals.diagonal()[:, None] - totals)
    np.fill_diagonal(losses, np.inf)
    return losses


def _by_value(fit: GenerativeFit, weights: Floats, random: np.random.Generator) -> Bools:
    """T×Q: one half of each state, by two clusters of its steps; without coordinates, by time."""
    steps, points = len(weights), fit.estimator.grouped_points
    if points is None:
        return (random.random((steps // 16 + 1, fit.n_states)) < 0.5).repeat(16, axis=0)[:steps]
    halves = np.zeros(weights.shape, bool)
    for state in range(fit.n_states):
        own = np.flatnonzero(weights[:, state] > 0.05 * weights[:, state].max())
        if len(own) > 1 and not fit.budget.spent():
            sample = random.choice(len(own), min(len(own), SAMPLE), replace=False)
            near = logarithms(points[own], sample)
            halves[own, state] = clusters(near, 2, ROUNDS, random, sample) > 0
    return halves


def _by_score(weights: Floats, scores: Floats) -> Bools:
    """T×Q: the steps that each state explains worse than its average: its tails, or an outlier."""
    means = ratio(np.einsum("tq,tq->q", weights, scores), weights.sum(axis=0), 0.0)
    return scores < means


def _gains(fit: GenerativeFit, weights: Floats, scores: Floats, halves: Bools) -> Floats:
    """What each state's steps would gain from a mixture of its two halves."""
    q = fit.n_states
    parts = Responsibilities.of_marginals(np.hstack([weights * halves, weights * ~halves]))
    scorer, totals = fit.estimator.estimate(parts, None), parts.totals().reshape(2, q)
    shares, gains = log(ratio(totals, totals.sum(axis=0), 0.5)).ravel(), np.zeros(q)
    both = EmissionScores(fit.estimator.data, scorer.score, 2 * q, block_steps(2 * q))
    for first, table, rows in both.blocks():
        block, each = slice(first, first + len(rows)), table[rows] + shares
        mixed = np.maximum(np.maximum(each[:, :q], each[:, q:]), WORST_SCORE)
        gains += np.einsum("tq,tq->q", weights[block], mixed - scores[block])
    return np.where(totals.min(axis=0) > IDLE, gains, -np.inf)
