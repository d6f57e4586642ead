"""How well a decoding agrees with the true labels, by step and by entity."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from decoders.errors import InvalidModel, InvalidRequest
from decoders.model.tagging import Scheme, Tags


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
    """Whether the states are the tags of any scheme. Bare letters, as S and I, may be others."""
    try:
        Tags("bioes", states)
    except InvalidModel:
        return False
    return "B" in states or set(states) <= {"I", "O"} or any(len(state) > 1 for state in states)


def scheme_of(tags: Sequence[str]) -> Scheme:
    """`bio` if the tags have only its letters, and else `bioes`, which takes all."""
    return "bio" if all(tag[0] in "BIO" for tag in tags) else "bioes"


def entity_scores(
    truth: ArrayLike,
    predicted: ArrayLike,
    tags: Sequence[str],
    starts: ArrayLike = (0,),
    *,
    strict: Scheme | None = None,
) -> tuple[list[str], ClassScores]:
    """The entity labels, and scores for each: an entity is right if its label and bounds are.

    The paths index `tags`, and may join several sequences, which begin at the steps `starts`.
    Tags are read as by the CoNLL shared tasks' scorer, which serves for every scheme alike: an I-X
    that continues nothing opens an entity. With `strict`, only what is well formed under that
    scheme is an entity, as in seqeval's strict mode.
    """
    if not are_tags(tags):
        raise InvalidRequest("entities need tags: O, or a letter and perhaps a label, as B-PER")
    openers = [f"B{tag[1:]}" for tag in tags if tag[0] == "I"]  # Paths may lack what a model needs.
    try:
        reader = Tags(strict or "bioes", [*tags, "O", *openers])
    except InvalidModel as error:
        raise InvalidRequest(error.detail) from None
    labels = sorted({tag[2:] for tag in tags if tag != "O"})
    label_of = np.array([bisect_left(labels, tag[2:]) for tag in tags], np.int64)

    def entities(path: NDArray[np.int64]) -> NDArray[np.int64]:
        """Rows start, end and label; a column for each entity."""
        parted = np.insert(path, np.append(starts, [0, len(path)]), len(tags))  # O at all bounds
        start, end = (
            reader.strict_spans(parted) if strict else reader.spans(parted, np.zeros(1, int))
        )
        return np.stack([start, end, label_of[parted[start]]])

    true, found = map(entities, _paths(truth, predicted))
    _, i, j = np.intersect1d(true[0], found[0], assume_unique=True, return_indices=True)
    right = (true[:, i] == found[:, j]).all(axis=0)
    return labels, _count(true[2, i[right]], true[2], found[2], len(labels))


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
