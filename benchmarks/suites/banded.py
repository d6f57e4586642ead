"""A pitch tracker's banded model. The peer needs librosa 1.1, and so a newer Python."""

import inspect
from collections.abc import Iterator

import numpy as np

import decoders
from benchmarks.peers import installed
from benchmarks.race import Race

STATES, ARCS, STEPS = 1440, 61, 1000


def races(random: np.random.Generator) -> Iterator[Race]:
    bins = np.arange(STATES)
    window = np.maximum(ARCS // 2 + 1 - abs(bins[:, None] - bins), 0.0)
    transitions = window / window.sum(axis=1, keepdims=True)
    pitch = STATES / 2 + random.normal(0, 5, STEPS).cumsum()
    salience = np.exp(-(((bins - pitch[:, None]) / 20) ** 2)) + random.random((STEPS, STATES))
    salience /= salience.sum(axis=1, keepdims=True)
    document = {"kind": "hmm", "transitions": transitions, "emission": {"type": "probabilities"}}
    model = decoders.load(document)

    peers = {}
    if installed("librosa"):
        from librosa.sequence import viterbi

        if "transition_min_prob" in inspect.signature(viterbi).parameters:
            peers["librosa"] = lambda: viterbi(
                salience.T, transitions, transition_min_prob=1e-6, return_logp=True
            )[1]
    yield Race(
        "Banded model",
        f"Q = {STATES:,}, {ARCS} arcs each",
        STEPS,
        lambda: decoders.decode(model, salience, include=[]).score,
        peers,
        target=12,
    )
