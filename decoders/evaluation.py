"""How well a decoding agrees with the true labels, by step and by entity."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from decoders.errors import InvalidModel, InvalidRequest
from decoders.model.tagging import Tags


@dataclass(frozen=True)
class ClassScores:
    """Counts for each class, and the measures that follow from them. 0/0 counts as 0."""

    correct: NDArray[np.int64]
    true: NDArray[np.int64]
    predicted: NDArray[np.int64]

    @property
    def precision(self) -> NDArray[np.float64]:
        return self.correct / np.maximum(self.predicted, 1)

    @property
    def recall(self) -> NDArray[np.float64]:
        return self.correct / np.maximum(self.true, 1)

    @property
    def f(self) -> NDArray[np.float64]:
        total: NDArray[np.int64] = np.maximum(self.true + self.predicted, 1)
        return 2 * (self.correct / total)

    @property
    def micro(self) -> "Summary":
        """Over all classes pooled. Its `f` is the accuracy for steps, and the F1 for entities."""
        correct = self.correct.sum()
        return Summary(correct / max(self.predicted.sum(), 1), correct / max(self.true.sum(), 1))

    @property
    def macro(self) -> "Summary":
        """Precision averaged over the classes that are true or predicted, recall over the true.

        This is the measure of the activity-recognition benchmark of van Kasteren et al. (2011).
        """
        return Summary(
            self.precision.sum() / max(np.count_nonzero(self.true + self.predicted), 1),
            self.recall.sum() / max(np.count_nonzero(self.true), 1),
        )


@dataclass(frozen=True)
class Summary:
    """One precision and one recall for all classes."""

    precision: float
    recall: float

    @property
    def f(self) -> float:
        """Their harmonic mean."""
        total = self.precision + self.recall
        return 2 * self.precision * self.recall / total if total else 0.0


def accuracy(truth: ArrayLike, predicted: ArrayLike) -> float:
    """The share of steps at which two paths of state indices agree."""
    truth, predicted = _paths(truth, predicted)
    return int(np.count_nonzero(truth == predicted)) / max(len(truth), 1)


def confusion(truth: ArrayLike, predicted: ArrayLike, n_states: int) -> NDArray[np.int64]:
    """The Q×Q table of step counts, `[true][predicted]`."""
    cells = np.ravel_multi_index(_paths(truth, predicted), (n_states, n_states))
    return np.bincount(cells, minlength=n_states**2).reshape(n_states, n_states)


def step_scores(truth: ArrayLike, predicted: ArrayLike, n_states: int) -> ClassScores:
    """Scores for each state, from two paths of state indices."""
    truth, predicted = _paths(truth, predicted)
    return _count(truth[truth == predicted], truth, predicted, n_states)


def are_tags(states: Sequence[str]) -> bool:
    """Whether the states are the tags of any scheme."""
    try:
        Tags("bioes", states)
    except InvalidModel:
        return False
    return True


def entity_scores(
    truth: ArrayLike, predicted: ArrayLike, tags: Sequence[str], starts: ArrayLike = (0,)
) -> tuple[list[str], ClassScores]:
    """The entity labels, and scores for each: an entity is right if its label and bounds are.

    The paths index `tags`, and may join several sequences, which begin at the steps `starts`.
    Tags are read as by the CoNLL shared tasks' scorer, which serves for `bio`, `iob1` and `bioes`
    alike: an I-X that continues nothing opens an entity.
    """
    if not are_tags(tags):
        raise InvalidRequest("entities need tags: O, or a letter, a hyphen and a label, as B-PER")
    reader = Tags("bioes", [*tags, "O"])  # It knows every scheme's letters.
    labels, label_of = np.unique(reader.labels, return_inverse=True)

    def entities(path: NDArray[np.int64]) -> NDArray[np.int64]:
        """Rows start, end and label; a column for each entity."""
        start, end = reader.spans(path, np.asarray(starts, np.int64))
        return np.stack([start, end, label_of[path[start]] - 1])

    true, found = map(entities, _paths(truth, predicted))
    _, i, j = np.intersect1d(true[0], found[0], assume_unique=True, return_indices=True)
    right = (true[:, i] == found[:, j]).all(axis=0)
    return labels[1:].tolist(), _count(true[2, i[right]], true[2], found[2], len(labels) - 1)


def _count(correct: ArrayLike, true: ArrayLike, predicted: ArrayLike, classes: int) -> ClassScores:
    return ClassScores(
        *(np.bincount(each, minlength=classes) for each in (correct, true, predicted))
    )


def _paths(truth: ArrayLike, predicted: ArrayLike) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    truth, predicted = np.asarray(truth, np.int64), np.asarray(predicted, np.int64)
    if truth.ndim != 1 or truth.shape != predicted.shape:
        raise InvalidRequest(
            f"the paths must be flat and equally long, not {truth.shape} and {predicted.shape}"
        )
    return truth, predicted
