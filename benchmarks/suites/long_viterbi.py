"""Viterbi on long sequences with 2 to 8 states, on clean input and on awkward input."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import decoders
from benchmarks.estimators import TWISTS, long_job, random_estimator
from benchmarks.models import Hmm, drawn, random_hmm
from benchmarks.peers import installed, same_score, viterbi_peers
from benchmarks.race import Race
from benchmarks.suites.emissions import dynamax_viterbi
from decoders.importers import from_hmmlearn

bare = partial(decoders.decode, include=[], threads=1)


def races(random: np.random.Generator) -> Iterator[Race]:
    # dynamax's Viterbi is up to five times faster when XLA leaves AVX-512 alone.
    os.environ["XLA_FLAGS"] += " --xla_cpu_max_isa=AVX2"
    sizes = (2, 3, int(random.integers(4, 8)), 8)
    for states in sizes:
        yield _categorical(random, random_hmm(random, states, stay=0.5))
    if installed("hmmlearn"):
        several = int(random.integers(2, 4))
        for law, width in (("Gaussian", 1), ("Gaussian", several), ("Poisson", 1)):
            yield from (_rows(random, law, states, width) for states in sizes)
        for twist in TWISTS:
            yield _rows(random, "Gaussian", int(random.integers(2, 9)), 1, twist)
        yield from (_batch(random, states) for states in sizes[::2])
    for states in (2, 8, 64):
        model = random_hmm(random, states, stay=0.5).load()
        symbols = drawn(random, model, {2: 3_000_000, 8: 2_000_000, 64: 2**17}[states])
        one = partial(bare, model, symbols)
        job, two = "Viterbi on two cores", partial(one, threads=2)
        yield Race(job, f"Q = {states}", len(symbols), two, {"one core": one}, _identical, 1.7)


def _categorical(random: np.random.Generator, hmm: Hmm) -> Race:
    model = hmm.load()
    symbols = drawn(random, model, int(20_000 * 10 ** random.random()))
    size, ours = f"Q = {model.n_states}, T = {len(symbols):,}", partial(bare, model, symbols)
    peers, agree = viterbi_peers(hmm, symbols), same_score(hmm, symbols)
    return Race("Long Viterbi, categorical", size, len(symbols), ours, peers, agree, 7)


def _rows(random: np.random.Generator, law: str, states: int, width: int, twist: str = "") -> Race:
    estimator, model, data, complete = long_job(random, law, states, width, twist)
    peers: dict[str, Callable[[], Any]] = {"hmmlearn": partial(estimator.predict, complete)}
    if installed("dynamax"):
        peers["dynamax"] = dynamax_viterbi(estimator, law, complete)

    def agree(ours: decoders.Result, path: Any) -> bool:
        return bool(((ours if data is complete else bare(model, complete)).path == path).all())

    job, size = f"Long Viterbi, {twist or law}", f"Q = {states}, N = {width}, T = {len(data):,}"
    target = 2 if twist in ("left to right", "nearly equal states") else 8
    return Race(job, size, len(data), partial(bare, model, data), peers, agree, target)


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
