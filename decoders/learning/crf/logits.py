"""`log_scores`: the emission scores are given, so only the structure is learned."""

from typing import Any

import numpy as np

from decoders.common.arrays import Floats
from decoders.common.cost import Cost
from decoders.learning.budget import Budget
from decoders.learning.corpus import Corpus
from decoders.learning.labels import refusal
from decoders.model.families.log_scores import SCORE
from decoders.model.observations.rows import Rows


class Logits:
    initial = observed = mean_squares = np.empty(0)
    uses = biases = np.empty(0, np.int64)

    def __init__(self, corpus: Corpus, budget: Budget) -> None:
        assert corpus.labels is not None
        budget.admit(Cost(bytes=16 * corpus.steps * corpus.states.size))
        rows = Rows(corpus.states, SCORE)
        table = np.concatenate(corpus.each(lambda steps: rows.read(steps, False)))
        labels = np.where(corpus.labels < 0, table.argmax(axis=1), corpus.labels)
        labelled = table[np.arange(corpus.steps), labels]
        if labelled[step := int(labelled.argmin())] == -np.inf:
            state = corpus.states.label(labels[step])
            detail = f"The scores forbid this step's label, the {state}."
            raise refusal(corpus.lengths, step, detail)
        # A step's scores may all shift alike. With the label's at 0, nothing large has to cancel.
        self.table: Floats = table - labelled[:, None]

    def score(self, weights: Floats, steps: slice) -> Floats:
        return self.table[steps]

    def add_expected(self, marginals: Floats, steps: slice, out: Floats) -> None:
        """There are no features."""

    def document(self, weights: Floats) -> dict[str, Any]:
        return {"type": "log_scores"}
