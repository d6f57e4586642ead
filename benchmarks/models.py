"""Random models to measure on, and sequences drawn from them."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

import decoders
from decoders.common.arrays import Floats

SYMBOLS = 32


class Hmm(NamedTuple):
    initial: Floats
    transitions: Floats
    probabilities: Floats

    def load(self, **fields: Any) -> decoders.Model:
        emission = {"type": "categorical", "probabilities": self.probabilities}
        chain = {"kind": "hmm", "initial": self.initial, "transitions": self.transitions}
        return decoders.load(chain | {"emission": emission} | fields)


def random_hmm(
    random: np.random.Generator, states: int, stay: float = 0.0, evenness: float = 1.0
) -> Hmm:
    """Dirichlet rows, with `stay` of each transition row's mass moved to the diagonal."""

    def rows(count: int, width: int) -> Floats:
        return random.dirichlet(np.full(width, evenness), count)

    transitions = (1 - stay) * rows(states, states) + stay * np.eye(states)
    return Hmm(rows(1, states)[0], transitions, rows(states, SYMBOLS))


def uniform_hmm(states: int) -> Hmm:
    """Every path ties."""
    return Hmm(
        *(np.full(shape, 1 / shape[-1]) for shape in [[states], [states] * 2, [states, SYMBOLS]])
    )


def drawn(random: np.random.Generator, model: decoders.Model, steps: int) -> Any:
    return decoders.sample(model, steps, seed=int(random.integers(2**32))).observations


def steps_for(states: int) -> int:
    """A length at which the slowest peer still answers within about a second."""
    return int(np.clip(10**8 // states**2, 300, 100_000))


def tracks(
    random: np.random.Generator, steps: int, states: int, candidates: int = 10
) -> tuple[dict[str, Any], list[Any], list[Any]]:
    """Map matching: a model, keyed scores for each step's candidates, and arcs between them all."""
    firsts = random.integers(states - 10 * candidates, size=(steps, 1))
    roads = (firsts + random.integers(1, 10, (steps, candidates)).cumsum(1)).astype(str).tolist()

    def scored(names: list[str]) -> dict[str, float]:
        return dict(zip(names, (-9 * random.random(candidates)).round(1).tolist(), strict=True))

    moves = [{road: scored(after) for road in before} for before, after in pairwise(roads)]
    document = {"kind": "crf", "initial": np.zeros(states), "emission": {"type": "log_scores"}}
    return document, list(map(scored, roads)), moves


SPEECH: dict[str, Any] = {
    "kind": "crf",
    "states": ["<pad>", "<s>", "</s>", "<unk>", *"|ETAONIHSRDLUMWCFGYPBVK'XJQZ"],
    "emission": {"type": "log_scores"},
}


def spoken(
    random: np.random.Generator, frames: int, count: int, vocabulary: int
) -> tuple[np.ndarray, np.ndarray]:
    """Log-probabilities as an acoustic model gives them, with a spike for most of the tokens."""
    tokens = random.integers(4, vocabulary, count)
    logits, heard = random.normal(0, 2, (frames, vocabulary)), np.zeros(frames, np.int64)
    heard[np.sort(random.choice(frames, count, replace=False))] = tokens
    logits[np.arange(frames), heard] += 10 * (random.random(frames) < 0.95)
    logits -= np.log(np.exp(logits).sum(axis=1, keepdims=True))
    return logits.astype(np.float32), tokens


def speech(random: np.random.Generator, frames: int, letters: int) -> tuple[np.ndarray, str]:
    """Such scores for `SPEECH`, and their text."""
    scores, tokens = spoken(random, frames, letters, len(SPEECH["states"]))
    return scores, "".join(SPEECH["states"][token] for token in tokens)
