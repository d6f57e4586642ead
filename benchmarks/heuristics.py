"""python -m benchmarks.heuristics [KASTEREN_FOLDER]: what the longest paths lose against Viterbi.

The times beside the losses are rough; `python -m benchmarks paths` races them in turns.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import decoders
from benchmarks import house_a
from benchmarks.models import random_hmm
from decoders.common.arrays import Ints

MODELS, STEPS = 20, 2000
DECODERS = [("viterbi", "paper")] + [
    (algorithm, weights)
    for algorithm in ("longest_path", "longest_path_advanced")
    for weights in ("paper", "joint")
]


class Case(NamedTuple):
    model: decoders.Model
    observations: Any
    truth: Ints


def random_cases(states: int, stay: float) -> Iterator[Case]:
    for seed in range(MODELS):
        model = random_hmm(np.random.default_rng(seed), states, stay).load()
        sample = decoders.sample(model, STEPS, seed=seed + MODELS)
        yield Case(model, sample.observations, sample.path)


def house_cases(folder: Path) -> Iterator[Case]:
    for day, others in house_a.folds(folder):
        yield Case(decoders.load(house_a.counted_hmm(others)), day.changes, day.labels)


def measure(case: Case, algorithm: str, weights: str) -> tuple[float, float, float]:
    """The score and the seconds for each step, and the share of steps that are right."""
    seconds = []
    for _ in range(5):
        began = time.thread_time()
        result = decoders.decode(
            case.model, case.observations, algorithm=algorithm, arc_weights=weights, include=[]
        )
        seconds.append(time.thread_time() - began)
    steps = len(case.truth)
    return result.score / steps, min(seconds) / steps, (result.path == case.truth).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kasteren", nargs="?", type=Path, help="the folder of houseA_60s.csv")
    folder = parser.parse_args().kasteren
    sizes = [(3, 0.0), (16, 0.0), (16, 0.9), (64, 0.0), (256, 0.0)]
    groups = {f"Q = {q}" + ", sticky" * (stay > 0): random_cases(q, stay) for q, stay in sizes}
    if folder:
        groups["house A"] = house_cases(folder)

    print("| models | algorithm | arcs | nats lost a step | steps right | time over Viterbi's |")
    print("| --- " * 6 + "|")
    for name, cases in groups.items():
        means = np.mean([[measure(case, *one) for one in DECODERS] for case in cases], axis=0)
        best, pace, _ = means[0]
        for (algorithm, weights), (score, seconds, right) in zip(DECODERS, means, strict=True):
            arcs = "" if algorithm == "viterbi" else weights
            figures = f"{best - score:.3f} | {right:.1%} | {seconds / pace:.2f}"
            print(f"| {name} | {algorithm} | {arcs} | {figures} |")


if __name__ == "__main__":
    main()
