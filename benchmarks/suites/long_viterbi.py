"""Viterbi on long sequences with 2 to 8 states, on clean input and on awkward input."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import decoders
from benchmarks.estimators import random_estimator
from benchmarks.models import Hmm, drawn, random_hmm
from benchmarks.peers import installed, same_score, viterbi_peers
from benchmarks.race import Race
from benchmarks.suites.emissions import dynamax_viterbi
from decoders.importers import from_hmmlearn

bare = partial(decoders.decode, include=[], threads=1)
AWKWARD = (
    "overlapping states",
    "missing steps",
    "outliers",
    "left to right",
    "nearly equal states",
)


def races(random: np.random.Generator) -> Iterator[Race]:
    # dynamax's Viterbi is up to five times faster when XLA leaves AVX-512 alone.
    os.environ["XLA_FLAGS"] += " --xla_cpu_max_isa=AVX2"
    sizes = (2, 3, int(random.integers(4, 8)), 8)
    for states in sizes:
        yield _categorical(random, random_hmm(random, states, stay=0.5))
    if installed("hmmlearn"):
        for law, width in (
            ("Gaussian", 1),
            ("Gaussian", int(random.integers(2, 4))),
            ("Poisson", 1),
        ):
            yield from (_rows(random, law, states, width) for states in sizes)
        for twist in AWKWARD:
            yield _rows(random, "Gaussian", int(random.integers(2, 9)), 1, twist)
        yield from (_batch(random, states) for states in sizes[::2])
    for states in (2, 8, 64):
        model = random_hmm(random, states, stay=0.5).load()
        symbols = drawn(random, model, {2: 3_000_000, 8: 2_000_000, 64: 2**17}[states])
        one = partial(bare, model, symbols)
        job, two = "Viterbi on two cores", partial(one, threads=2)
        yield Race(job, f"Q = {states}", len(symbols), two, {"one core": one}, _identical, 1.7)


def _length(random: np.random.Generator) -> int:
    return int(20_000 * 10 ** random.random())


def _categorical(random: np.random.Generator, hmm: Hmm) -> Race:
    model = hmm.load()
    symbols = drawn(random, model, _length(random))
    size, ours = f"Q = {model.n_states}, T = {len(symbols):,}", partial(bare, model, symbols)
    peers, agree = viterbi_peers(hmm, symbols), same_score(hmm, symbols)
    return Race("Long Viterbi, categorical", size, len(symbols), ours, peers, agree, 7)


def _rows(random: np.random.Generator, law: str, states: int, width: int, twist: str = "") -> Race:
    estimator, steps = random_estimator(random, law, states, width), _length(random)
    if twist in ("overlapping states", "nearly equal states"):
        apart, leave = (0.5, 0.02) if twist == "overlapping states" else (0.01, 0.001)
        estimator.means_, estimator.covars_ = (
            apart * np.arange(states)[:, None],
            np.ones((states, 1)),
        )
        estimator.transmat_ = (1 - leave) * np.eye(states) + leave / states
    elif twist == "left to right":
        leave = np.append(np.full(states - 1, states / steps), 0)
        estimator.transmat_ = np.diag(1 - leave) + np.diag(leave[:-1], 1)
        estimator.startprob_ = np.eye(states)[0]
    model = from_hmmlearn(estimator)
    data = complete = drawn(random, model, steps)
    if twist == "outliers":  # small enough for the peers to keep most of their digits
        data[random.integers(steps, size=20)] = 999.0
    elif twist == "missing steps":  # the peers take none, so they get the steps as they were
        data = np.where(random.random(data.shape) < 0.2, np.nan, data)

    peers: dict[str, Callable[[], Any]] = {"hmmlearn": partial(estimator.predict, complete)}
    if installed("dynamax"):
        peers["dynamax"] = dynamax_viterbi(estimator, law, complete)

    def agree(ours: decoders.Result, path: Any) -> bool:
        return bool(((ours if data is complete else bare(model, complete)).path == path).all())

    job, size = f"Long Viterbi, {twist or law}", f"Q = {states}, N = {width}, T = {steps:,}"
    target = 2 if twist in ("left to right", "nearly equal states") else 8
    return Race(job, size, steps, partial(bare, model, data), peers, agree, target)


def _batch(random: np.random.Generator, states: int) -> Race:
    estimator, lengths = (
        random_estimator(random, "Gaussian", states, 1),
        random.integers(50, 500, 300),
    )
    model = from_hmmlearn(estimator)
    data = drawn(random, model, int(lengths.sum()))
    sequences = np.split(data, lengths.cumsum()[:-1])
    return Race(
        "Viterbi, 300 Gaussian sequences",
        f"Q = {states}, T = 50 to 500",
        len(data),
        partial(decoders.decode_batch, model, sequences, include=[], threads=1),
        {"hmmlearn": partial(estimator.predict, data, lengths)},
        lambda ours, path: np.array_equal(np.concatenate([one.path for one in ours]), path),
        2,
    )


def _identical(ours: decoders.Result, other: decoders.Result) -> bool:
    return ours.score == other.score and np.array_equal(ours.path, other.path)
