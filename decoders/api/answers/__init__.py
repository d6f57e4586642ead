"""The optional parts of a result. They are filled in this order, so one may add to an earlier."""

from decoders.api.answers import along_path, predictions, probabilities, terms
from decoders.api.answers.base import Answer
from decoders.common.cost import Cost, Size


def _backpointers_cost(size: Size) -> Cost:
    """Semi-Markov kinds also get a table of durations."""
    pointers = size.cells * (2 if size.longest else 1)
    return Cost(0, size.cells * (24 if size.longest else 4), pointers, response_pointers=pointers)


ANSWERS: dict[str, Answer] = {
    "step_scores": along_path.STEP_SCORES,
    # Viterbi fills these two as it goes.
    "backpointers": Answer(None, _backpointers_cost, batches=True),
    "trellis": Answer(
        None, lambda size: Cost(0, 64 * size.cells + 72 * size.steps, size.cells), batches=True
    ),
    "terms": terms.TERMS,
    "segments": along_path.SEGMENTS,
    "entities": along_path.ENTITIES,
    "log_likelihood": probabilities.LOG_LIKELIHOOD,
    "marginals": probabilities.MARGINALS,
    "filtered": probabilities.FILTERED,
    "confidence": probabilities.CONFIDENCE,
    "step_log_likelihoods": predictions.STEP_LOG_LIKELIHOODS,
    "predicted": predictions.PREDICTED,
    "residuals": predictions.RESIDUALS,
}
