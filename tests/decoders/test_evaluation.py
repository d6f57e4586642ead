import numpy as np
import pytest
from seqeval import scheme as schemes
from sklearn import metrics

from decoders import evaluation
from decoders.errors import InvalidRequest


@pytest.mark.parametrize("seed", range(5))
def test_step_measures_agree_with_scikit_learn(seed):
    truth, predicted = np.random.default_rng(seed).integers([[0], [1]], [[4], [5]], (2, 60))
    scores = evaluation.step_scores(truth, predicted, 6)
    expected = metrics.precision_recall_fscore_support(
        truth, predicted, labels=range(6), average=None, zero_division=0
    )
    np.testing.assert_allclose([scores.precision, scores.recall, scores.f, scores.true], expected)
    assert evaluation.accuracy(truth, predicted) == metrics.accuracy_score(truth, predicted)
    assert scores.micro.f == pytest.approx(metrics.accuracy_score(truth, predicted))
    np.testing.assert_array_equal(
        evaluation.confusion(truth, predicted, 6),
        metrics.confusion_matrix(truth, predicted, labels=range(6)),
    )


def test_macro_precision_counts_a_class_that_is_only_predicted_and_recall_does_not():
    macro = evaluation.step_scores([0, 0, 1, 1], [0, 2, 1, 1], 5).macro
    assert (macro.precision, macro.recall) == pytest.approx((2 / 3, 3 / 4))
    assert macro.f == pytest.approx(12 / 17)


@pytest.mark.parametrize(
    ("truth", "predicted", "starts", "counts"),
    [
        ("B-A I-A O B-B", "B-A I-A O B-B", [0], (2, 2, 2)),
        ("B-A I-A O B-B", "B-A O O B-A", [0], (0, 2, 2)),
        ("B-A I-A B-A", "B-A I-A I-A", [0], (0, 2, 1)),
        ("B-A I-A B-A", "B-A I-A I-A", [0, 2], (2, 2, 2)),
        ("O B-A I-A", "O I-A I-A", [0], (1, 1, 1)),
        ("I-A I-B I-B", "I-A I-B B-B", [0], (1, 2, 3)),
        ("S-A B-A E-A S-A", "U-A B-A L-A I-A", [0], (3, 3, 3)),
        ("O O", "O O", [0], (0, 0, 0)),
        ("", "", [0], (0, 0, 0)),
    ],
)
def test_an_entity_is_right_only_with_its_label_and_both_bounds(truth, predicted, starts, counts):
    tags = sorted({*truth.split(), *predicted.split()})
    paths = ([tags.index(tag) for tag in line.split()] for line in (truth, predicted))
    _, scores = evaluation.entity_scores(*paths, tags, starts)
    assert (scores.correct.sum(), scores.true.sum(), scores.predicted.sum()) == counts


def test_unequal_paths_and_states_that_are_not_tags_are_refused():
    with pytest.raises(InvalidRequest, match="equally long"):
        evaluation.accuracy([0, 1], [0])
    with pytest.raises(InvalidRequest, match="need tags"):
        evaluation.entity_scores([0], [0], ["sunny"])


@pytest.mark.parametrize(
    ("ours", "theirs", "letters"),
    [
        ("bio", schemes.IOB2, "BI"),
        ("iob1", schemes.IOB1, "BI"),
        ("bioes", schemes.IOBES, "BIES"),
        ("bioes", schemes.BILOU, "BILU"),
    ],
)
def test_strict_entities_are_those_of_seqeval(ours, theirs, letters):
    tags = ["O", *(f"{letter}-{label}" for letter in letters for label in "XY")]
    random = np.random.default_rng(0)
    truth, other = random.integers(len(tags), size=(2, 300, 6))
    predicted = np.where(random.random(truth.shape) < 0.8, truth, other)
    starts = np.arange(0, truth.size, 6)
    labels, scores = evaluation.entity_scores(
        truth.ravel(), predicted.ravel(), tags, starts, strict=ours
    )
    true, found = (
        schemes.Entities(np.array(tags)[paths].tolist(), theirs) for paths in (truth, predicted)
    )
    assert labels == ["X", "Y"]
    for i, label in enumerate(labels):
        a, b = true.filter(label), found.filter(label)
        assert (scores.true[i], scores.predicted[i]) == (len(a), len(b))
        assert scores.correct[i] == len(a & b) > 0
