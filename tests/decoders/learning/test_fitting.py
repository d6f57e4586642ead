import math

import numpy as np
import pandas as pd
import pytest

import decoders
from decoders.common.arrays import pack
from decoders.common.limits import GENEROUS
from decoders.learning.corpus import Corpus


def request(*labels, **options):
    sequences = [{"observations": [["x"]] * len(y), "labels": y} for y in labels]
    return {"kind": "crf", "emission": {"type": "linear"}, "sequences": sequences} | options


def corpus(*labels, **options):
    return Corpus.of(decoders.FitRequest(**request(*labels, **options)), GENEROUS)


@pytest.mark.parametrize(
    ("labels", "options", "states", "indices"),
    [
        ([["b", "a"], [], ["b"]], {}, ("a", "b"), [1, 0, 1]),
        (["ba", np.array(["b"])], {}, ("a", "b"), [1, 0, 1]),
        ([np.array([2, 0], np.uint8), np.array([2])], {}, None, [2, 0, 2]),
        ([np.array([1, 0]), ["y"]], {"states": ["y", "x"]}, ("y", "x"), [1, 0, 0]),
        ([[6, 1], ["6"]], {"states": ["1", "6"]}, ("1", "6"), [1, 0, 1]),
        ([["b", math.nan], ["a"]], {}, ("a", "b"), [1, -1, 0]),
        *(
            ([pd.Series(["b", None], dtype=dtype), ["a"]], {}, ("a", "b"), [1, -1, 0])
            for dtype in (None, "string", "category")
        ),
        *(
            ([pd.Series([1, None], dtype=dtype), [0]], {}, None, [1, -1, 0])
            for dtype in (float, "Int64", "category")
        ),
    ],
)
def test_labels_in_every_form(labels, options, states, indices):
    read = corpus(*labels, **options)
    assert (read.states.names, read.labels.tolist()) == (states, indices)
    assert read.offsets.tolist() == [0, 2, 3]


def test_packed_observations_and_labels():
    sequence = {"observations": pack(np.eye(3)), "labels": pack(np.array([0, 1, 1]))}
    assert corpus(sequences=[sequence]).labels.tolist() == [0, 1, 1]


def test_runs_stop_at_the_end_of_a_sequence():
    runs = corpus("aab", "bba").runs()
    assert (runs.state.tolist(), runs.end.tolist()) == ([0, 1, 1, 0], [2, 3, 5, 6])


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (["rain", "rian"], {"states": ["rain", "O"]}, "did you mean 'rain'"),
        ([0, 2], {"states": ["a", "O"]}, "no state 2"),
        (["O", True], {}, "not true"),
        (["O", 1.0], {}, "not 1.0"),
        (np.array([0, 0.5]), {}, "not 0.5"),
        (["O", ["O"]], {}, "not a list"),
        (["O", "I-X", "B-X"], {"tag_scheme": "bio"}, "cannot follow state 'O'"),
        (["O", "B-X"], {"tag_scheme": "bioes"}, "cannot end"),
    ],
)
def test_a_bad_label_is_pointed_at(labels, options, message):
    with pytest.raises(decoders.InvalidRequest, match=message) as raised:
        decoders.fit(**request(["O"], [], labels, **options))
    assert (raised.value.pointer, raised.value.step) == ("/sequences/2/labels/1", 1)


@pytest.mark.parametrize(
    ("options", "pointer"),
    [
        ({"pseudocount": 1}, "/pseudocount"),
        ({"kind": "hmm", "l2": 1}, "/l2"),
        ({"l3": 1}, "/l3"),
        ({"l2": math.nan}, "/l2"),
        ({"duration": {"max": 3}}, "/duration"),
        ({"kind": "semi_crf", "duration": {"type": "gamma"}}, "/duration/type"),
        ({"emission": {"type": "gaussian"}}, "/emission/type"),
        ({"emission": {"type": "linear", "symbols": ["x"]}}, "/emission/symbols"),
        ({"n_states": 3}, "/n_states"),
        ({"states": ["a", "a"]}, "/states/1"),
        ({"tag_scheme": "bio"}, "/states/0"),
        ({"sequences": []}, "/sequences"),
        ({"sequences": [{"observations": [1]}]}, "/sequences/0/labels"),
        ({"sequences": [{"observations": [1], "labels": "ab"}]}, "/sequences/0/labels"),
        ({"sequences": [{"observations": 1, "labels": "a"}]}, "/sequences/0/observations"),
        ({"sequences": [{"observations": [], "labels": []}]}, "/sequences/0/observations"),
        ({"kind": "hmm", "sequences": [{"observations": [1]}]}, "/n_states"),
        ({"kind": "hmm", "sequences": [{"observations": [1]}], "start": "model.json"}, "/start"),
    ],
)
def test_a_bad_request_is_pointed_at(options, pointer):
    with pytest.raises(decoders.StatepathError) as raised:
        decoders.fit(**request("ab", **options))
    assert raised.value.pointer == pointer


@pytest.mark.parametrize(
    ("labels", "options", "setting"),
    [
        ([0, 10**30], {}, "dense_states"),
        ("ab", {"kind": "semi_crf", "duration": {"max": 10**9}}, "duration"),
    ],
)
def test_limits_are_checked_before_the_work(labels, options, setting):
    with pytest.raises(decoders.TooLarge) as raised:
        decoders.fit(**request(labels, **options), limits=decoders.Limits())
    assert raised.value.limit == setting


def test_the_criteria_count_the_weights_that_have_an_effect():
    fit = decoders.fit(**request(["B-X", "I-X", "O"] * 2, tag_scheme="bio", l2=np.float32(2)))
    # Two starts, three ends, eight moves, and for each state a bias and a weight.
    assert fit.report.n_parameters == (k := 2 + 3 + 8 + 6)
    assert fit.report.aic == pytest.approx(2 * k - 2 * fit.report.log_likelihood)
    assert fit.report.bic == pytest.approx(k * math.log(6) - 2 * fit.report.log_likelihood)


@pytest.mark.parametrize("kind", ["hmm", "crf"])
def test_scores_in_unnamed_columns_in_another_order_are_refused(kind):
    fields = {"kind": kind, "emission": {"type": "log_scores"}}
    scores, labels = [[9, 0], [0, 9], [9, 0]] * 2, ["O", "B", "O"] * 2
    with pytest.raises(decoders.InvalidRequest, match="order of the columns"):
        decoders.fit(**fields, sequences=[{"observations": scores, "labels": labels}])
    keyed = [dict(zip("OB", row, strict=True)) for row in scores]
    for given, states in ((scores, ["O", "B"]), (keyed, None)):
        sequences = [{"observations": given, "labels": labels}]
        model = decoders.fit(**fields, sequences=sequences, states=states).model
        assert [model.states[state] for state in decoders.decode(model, given).path] == labels
