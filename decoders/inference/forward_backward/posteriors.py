"""`forward_backward`: from factors and emission scores to the probabilities that are wanted."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from decoders.common.arrays import Bools, Floats, Ints
from decoders.factors.emission_scores import EmissionScores
from decoders.factors.factors import Factors
from decoders.inference.forward_backward.counts import Counts, expectations
from decoders.inference.forward_backward.courses import courses_of
from decoders.inference.forward_backward.passes import Backward, Forward
from decoders.inference.forward_backward.safety import safe, safe_throughout

Output: TypeAlias = Literal["marginals", "log_marginals", "filtered", "counts", "confidence"]
BOTH = ("enters", "leaves")


@dataclass
class Posteriors:
    """Each part is concatenated over the sequences, and is set only if it was wanted."""

    log_likelihoods: Floats
    marginals: Floats = None  # type: ignore[assignment]
    log_marginals: Floats = None  # type: ignore[assignment]
    filtered: Floats = None  # type: ignore[assignment]
    counts: Counts = None  # type: ignore[assignment]
    backward: Backward = None  # type: ignore[assignment]

    @property
    def possible(self) -> Bools:
        return self.log_likelihoods > -np.inf


def forward_backward(
    factors: Factors, emissions: EmissionScores, offsets: Ints, wanted: Collection[Output] = ()
) -> Posteriors:
    """Sequence n has the steps from `offsets[n]` up to `offsets[n + 1]`."""
    if "counts" in wanted:
        log_likelihoods, marginals, *counts = expectations(factors, emissions, offsets)
        return Posteriors(log_likelihoods, marginals, counts=Counts._make(counts))
    chain, both = factors.durations is None, BOTH if "confidence" in wanted else ()
    keep = [*both, *(["leaves" if chain else "running"] if "filtered" in wanted else [])]
    keep += ["leaves" if chain else "enters"] if {"marginals", "log_marginals"} & {*wanted} else []
    logs = "log_marginals" in wanted or not courses_of(factors).scalable
    forward = Forward(factors, emissions, offsets[:-1], offsets[1:], logs, keep)
    proof = safe_throughout if "filtered" in wanted else safe
    if not (logs or ((len(offsets) == 2 or proof is safe) and np.all(proof(forward)))):
        forward = Forward(factors, emissions, offsets[:-1], offsets[1:], True, keep)
    found = Posteriors(forward.log_likelihoods)
    if "filtered" in wanted:
        found.filtered = forward.filtered()
    if "log_marginals" in wanted and chain:
        found.log_marginals = forward.tables.leaves + Backward(forward, ["enters"]).tables.enters
    elif "log_marginals" in wanted:
        found.log_marginals = Backward(forward).credit.shares[:, : factors.n_states]
    if both or "marginals" in wanted:
        found.backward = Backward(forward, both, in_place=not both)
        found.marginals = found.backward.marginals
    return found
