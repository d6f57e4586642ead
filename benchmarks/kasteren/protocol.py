"""Leave one day out, with any choice among settings made on the training days alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

import decoders
from benchmarks.kasteren.houses import Day, House
from decoders.evaluation import accuracy, step_scores

BLOCKS = 5
CACHED_MODELS = 128


@dataclass(frozen=True, eq=False)
class Learner:
    kind: str
    options: dict[str, Any] = field(default_factory=dict)


class Setting(NamedTuple):
    learner: Learner
    features: str
    algorithm: str = "viterbi"
    weight: float = 1  # of the observations' log-likelihoods, against moves and durations


def run(house: House, candidates: Sequence[Setting]) -> np.ndarray:
    """F and accuracy in percent, as means over the days, each decoded by a model of the others."""
    chosen = [choose(house, candidates, block) for block in range(BLOCKS)]
    days = enumerate(house.days)
    return np.mean([score(house, chosen[i % BLOCKS], frozenset([day]), day) for i, day in days], 0)


def choose(house: House, candidates: Sequence[Setting], block: int) -> Setting:
    """The candidate with the best F in cross-validation over the other blocks of days.

    Day i is in block i mod `BLOCKS`. No day of this block is learned from or scored.
    """
    hidden = frozenset(house.days[block::BLOCKS])
    folds = [house.days[other::BLOCKS] for other in range(BLOCKS) if other != block]

    def total_f(setting: Setting) -> float:
        return sum(
            score(house, setting, hidden.union(fold), day)[0] for fold in folds for day in fold
        )

    return max(candidates, key=total_f) if candidates[1:] else candidates[0]


@cache
def score(
    house: House, setting: Setting, left_out: frozenset[Day], day: Day
) -> tuple[float, float]:
    model = _fitted(house, setting.learner, setting.features, left_out)
    observations = day.observations(setting.features)
    if setting.weight != 1:
        scores, rows = model.emission.score(model.emission.read(observations, False))
        model, observations = _on_log_scores(model), setting.weight * scores[rows]
    path = decoders.decode(model, observations, algorithm=setting.algorithm, include=[]).path
    f = step_scores(day.labels, path, model.n_states).macro.f
    return 100 * f, 100 * accuracy(day.labels, path)


@lru_cache(CACHED_MODELS)
def _on_log_scores(model: decoders.Model) -> decoders.Model:
    return decoders.load(model.document() | {"emission": {"type": "log_scores"}})


@lru_cache(CACHED_MODELS)
def _fitted(
    house: House, learner: Learner, features: str, left_out: frozenset[Day]
) -> decoders.Model:
    days = [day for day in house.days if day not in left_out]
    return decoders.fit(
        kind=learner.kind,
        emission={"type": "linear" if "crf" in learner.kind else "bernoulli"},
        states=house.states,
        sequences=[{"observations": d.observations(features), "labels": d.labels} for d in days],
        threads=1,
        **learner.options,
    ).model
