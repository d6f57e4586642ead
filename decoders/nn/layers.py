"""The layers: their parameters, and the questions that they answer."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, get_args

import numpy as np
import torch
from torch import Tensor, nn

from decoders.common.arrays import LARGEST, Floats
from decoders.errors import hint
from decoders.factors.durations import Durations
from decoders.factors.emission_scores import EmissionScores
from decoders.factors.factors import Factors
from decoders.factors.transitions import DenseTransitions
from decoders.inference.forward_backward import forward_backward
from decoders.inference.viterbi.best_paths import viterbi
from decoders.model.model import Model, load
from decoders.model.tagging import Scheme, Tags, tagged
from decoders.nn.batch import Batch, as_floats
from decoders.nn.likelihood import LogLikelihood

REDUCTIONS = ("none", "sum", "mean", "token_mean")


class CRF(nn.Module):
    """A linear-chain CRF, with the interface and the parameters' names of pytorch-crf.

    Emissions are steps × batch × tags, or with `batch_first` batch × steps × tags. `tags` and
    `mask` lack the last axis. A step whose mask is 0 is removed, wherever it is. With `states` and
    a `tag_scheme`, ill-formed paths are impossible, in the loss too.
    """

    def __init__(
        self,
        num_tags: int,
        batch_first: bool = False,
        *,
        states: Sequence[str] | None = None,
        tag_scheme: Scheme | None = None,
    ) -> None:
        if num_tags < 1 or (states is not None and len(states) != num_tags):
            raise ValueError(f"Give 1 or more tags, and as many states; num_tags is {num_tags}.")
        if tag_scheme not in (None, *get_args(Scheme)):
            advice = hint(tag_scheme, get_args(Scheme))
            raise ValueError(f"There is no tag scheme {tag_scheme!r}; {advice}")
        super().__init__()
        self.num_tags, self.batch_first = num_tags, batch_first
        self.states, self.tag_scheme = None if states is None else list(states), tag_scheme
        self.start_transitions = nn.Parameter(torch.empty(num_tags))
        self.end_transitions = nn.Parameter(torch.empty(num_tags))
        self.transitions = nn.Parameter(torch.empty(num_tags, num_tags))
        self.reset_parameters()
        self._tags = Tags(tag_scheme, self.states) if tag_scheme else None

    def reset_parameters(self) -> None:
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -0.1, 0.1)

    def extra_repr(self) -> str:
        return f"num_tags={self.num_tags}"

    def forward(
        self, emissions: Tensor, tags: Tensor, mask: Tensor | None = None, reduction: str = "sum"
    ) -> Tensor:
        """log P(tags | emissions), whose negative is the loss. A tag of -100 is summed over.

        `reduction` is "none" for one value a sequence, "sum", "mean" over the sequences, or
        "token_mean" over the unmasked steps.
        """
        if reduction not in REDUCTIONS:
            raise ValueError(f"There is no reduction {reduction!r}; {hint(reduction, REDUCTIONS)}")
        batch = Batch(emissions, mask, self.num_tags, self.batch_first)
        labels = batch.labels(tags)
        values: Tensor = LogLikelihood.apply(  # type: ignore[no-untyped-call]
            self._factors(), batch, labels, emissions, *self._weights().values()
        )
        if self._tags:
            for sequence in np.flatnonzero(~np.isfinite(as_floats(values))).tolist():
                batch.check_scheme(self._tags, labels, sequence)
        if reduction != "none":
            count = {"sum": 1, "mean": len(values), "token_mean": len(labels)}[reduction]
            values = values.sum() / max(count, 1)
        return values.to(emissions.device, torch.result_type(emissions, self.transitions))

    def decode(self, emissions: Tensor, mask: Tensor | None = None) -> list[list[int]]:
        """The best tags of each sequence, one for each unmasked step."""
        batch = Batch(emissions, mask, self.num_tags, self.batch_first)
        best = viterbi(self._factors(), EmissionScores.of_table(batch.scores), batch.offsets)
        if (lost := np.flatnonzero(best.scores == -np.inf)).size:
            raise ValueError(f"The emissions of sequence {lost[0]} forbid every path.")
        path = best.path.tolist()
        return [path[first:stop] for first, stop in pairwise(batch.offsets.tolist())]

    def marginals(self, emissions: Tensor, mask: Tensor | None = None) -> Tensor:
        """P(tag at a step | emissions), shaped like them, 0 under the mask and with no gradient."""
        batch = Batch(emissions, mask, self.num_tags, self.batch_first)
        scores = EmissionScores.of_table(batch.scores)
        posteriors = forward_backward(self._factors(), scores, batch.offsets, {"marginals"})
        return batch.padded(posteriors.marginals).to(emissions)

    def to_model(self) -> Model:
        """The layer as a model to save, register and serve. Its observations are the emissions."""
        document: dict[str, Any] = {"kind": "crf", "states": self.states, **self._tables()}
        if "duration" in document:
            document["kind"] = "semi_crf"
            document["duration"] = {"type": "table", "weights": document["duration"]}
        return load(document | {"tag_scheme": self.tag_scheme, "emission": {"type": "log_scores"}})

    def _weights(self) -> dict[str, Tensor]:
        """By their names in a model's document."""
        return {
            "initial": self.start_transitions,
            "transitions": self.transitions,
            "final": self.end_transitions,
        }

    def _tables(self) -> dict[str, Floats]:
        """Copies, since an optimiser changes the parameters in place."""
        tables = {name: as_floats(weights).copy() for name, weights in self._weights().items()}
        for name, table in tables.items():
            if not table.max() <= LARGEST:
                raise ValueError(f"The layer's {name!r} weights hold NaN or a number above 1e100.")
        return tables

    def _factors(self) -> Factors:
        start, transitions, end, *lengths = self._tables().values()
        durations = Durations.of(lengths[0], "none") if lengths else None
        factors = Factors(start, DenseTransitions(transitions), end, durations, self.num_tags)
        return tagged(factors, self._tags) if self._tags else factors


class SemiCRF(CRF):
    """A semi-Markov CRF, which also learns `durations`: a weight for each tag and length.

    Tags stay one for each step. A longer run than `max_length` is several segments, joined by the
    tag's own transition, and the likelihood sums over all segmentations of the tags.
    """

    def __init__(
        self,
        num_tags: int,
        max_length: int,
        batch_first: bool = False,
        *,
        states: Sequence[str] | None = None,
        tag_scheme: Scheme | None = None,
    ) -> None:
        if max_length < 1:
            raise ValueError(f"Give max_length as 1 or more, not {max_length}.")
        super().__init__(num_tags, batch_first, states=states, tag_scheme=tag_scheme)
        self.max_length = max_length
        self.durations = nn.Parameter(torch.zeros(num_tags, max_length))

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, max_length={self.max_length}"

    def _weights(self) -> dict[str, Tensor]:
        return super()._weights() | {"duration": self.durations}
