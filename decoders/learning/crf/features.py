"""`linear`: a weight for each pair of a feature and a state, or for the pairs that were seen.

A feature that is on at Q steps or more is common, and has a weight for every state. A rare one has
weights only for the states that it was seen with. So the weights never outnumber the data.
"""

from typing import Any

import numpy as np

from decoders.common.arrays import Floats, Ints
from decoders.common.cost import Cost
from decoders.learning.budget import Budget
from decoders.learning.corpus import Corpus
from decoders.learning.crf.vocabulary import read_features
from decoders.learning.request import FitRequest
from decoders.model.kernels.linear import add_products, sparse_credits
from decoders.model.observations.sparse import SparseRows

# Rough costs, for the budget.
BYTES_PER_ENTRY = 64
BYTES_PER_WEIGHT = 250  # in the document
OPERATIONS_PER_ENTRY = 40


class FeatureWeights:
    """The weights are a table for the common features, and then a list for the rare ones."""

    def __init__(self, request: FitRequest, corpus: Corpus, budget: Budget) -> None:
        assert corpus.labels is not None
        names, start = request.emission.features, request.start and request.start.emission
        self.states, self.given, self.thinned = corpus.states, names is not None, bool(request.l1)
        self.features, rows = read_features(names, start and start.rows.axis, corpus, budget)
        q, width = corpus.states.size, self.features.size + 1  # the last feature is the bias
        budget.limits.check("model_bytes", 8 * q * width, "This model's bytes would reach")
        steps = np.arange(corpus.steps).repeat(np.diff(rows.starts))
        labels = corpus.labels[steps]
        self.whole = np.zeros((width, q))  # the weights to start from, and to keep where unseen
        if start:
            self.whole[: len(start.table) - 1], self.whole[-1] = start.table[:-1], start.table[-1]

        occurrences = np.bincount(rows.features, minlength=width)
        is_common = occurrences >= q
        is_common[-1] = True
        common, rare = (np.flatnonzero(is_common[rows.features] == it) for it in (True, False))
        numbers = (is_common.cumsum() - 1)[rows.features[common]]
        self.common = SparseRows(common.searchsorted(rows.starts), numbers, rows.values[common])
        table = (np.flatnonzero(is_common)[:, None] * q + np.arange(q)).ravel()
        labelled = rows.features * q + labels
        begun = np.flatnonzero((self.whole != 0) & ((occurrences > 0) & ~is_common)[:, None])
        seen = np.union1d(labelled[rare[labels[rare] >= 0]], begun)
        self.pairs = np.concatenate([table, seen])  # feature·Q + state, for each weight
        self.tabled, self.initial = len(table), self.whole.take(self.pairs)
        self.biases = np.arange(self.tabled - q, self.tabled)

        # Each entry of a rare feature makes a term with each of that feature's weights.
        held = np.bincount(seen // q, minlength=width)
        counts = held[rows.features[rare]]
        entries = len(common) * (1 + q // 16) + int(counts.sum())
        size = BYTES_PER_ENTRY * entries + BYTES_PER_WEIGHT * len(self.pairs) + 48 * q * width
        budget.admit(Cost(OPERATIONS_PER_ENTRY * entries, size))
        self.terms = self.tabled + _ranges((held.cumsum() - held)[rows.features[rare]], counts)
        self.cells = steps[rare].repeat(counts) * q + self.pairs[self.terms] % q
        self.values = rows.values[rare].repeat(counts)

        known, complete = labels >= 0, corpus.complete[steps]
        self.uses = np.bincount(labelled[known], minlength=width * q)[self.pairs]
        sums = np.bincount(labelled[complete], rows.values[complete], width * q)
        self.observed = sums[self.pairs].astype(np.float64)
        squares = np.bincount(rows.features, rows.values**2, width) / np.maximum(occurrences, 1)
        self.mean_squares = squares[self.pairs // q]

    def score(self, weights: Floats, steps: slice) -> Floats:
        scores = self.common[steps].times(self._table(weights))
        values, terms, cells = self._rare(steps)
        add_products(values, weights, terms, scores.ravel(), cells)
        return scores

    def add_expected(self, marginals: Floats, steps: slice, out: Floats) -> None:
        rows = self.common[steps]
        sparse_credits(rows.starts, rows.features, rows.values, marginals, self._table(out))
        values, terms, cells = self._rare(steps)
        add_products(values, marginals.ravel(), cells, out, terms)

    def document(self, weights: Floats) -> dict[str, Any]:
        whole, written = self.whole.copy(), self.whole != 0
        whole.flat[self.pairs] = weights
        written.flat[self.pairs] = weights != 0 if self.thinned else True
        emission = {"type": "linear", "bias": whole[-1]}
        if self.features.names is None:
            return emission | {"weights": whole[:-1].T}
        names = np.array(self.features.names, object)
        keyed = {
            state: dict(zip(names[kept].tolist(), column[kept].tolist(), strict=True))
            for state, column, kept in zip(
                self.states.positions, whole[:-1].T, written[:-1].T, strict=True
            )
        }
        # Unless they are listed, keys that are all numerals would be read as indices.
        listed = self.given or all(map(str.isdecimal, names[written[:-1].any(axis=1)]))
        return emission | {"features": self.features.names if listed else None, "weights": keyed}

    def _table(self, weights: Floats) -> Floats:
        return weights[: self.tabled].reshape(-1, self.states.size)

    def _rare(self, steps: slice) -> tuple[Floats, Ints, Ints]:
        """Each term at these steps: its feature's value, its weight, and its cell of the scores."""
        first, stop = steps.start * self.states.size, steps.stop * self.states.size
        terms = slice(*self.cells.searchsorted([first, stop]))  # steps rise, though states may not
        return self.values[terms], self.terms[terms], self.cells[terms] - first


def _ranges(firsts: Ints, counts: Ints) -> Ints:
    """The ranges of `counts` numbers from `firsts` on, end to end."""
    shifts: Ints = (firsts - (counts.cumsum() - counts)).repeat(counts)
    return np.arange(len(shifts)) + shifts
