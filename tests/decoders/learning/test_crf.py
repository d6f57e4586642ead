import json
import math
from contextlib import ExitStack

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import decoders
from decoders.common.limits import GENEROUS
from decoders.learning.budget import Budget
from decoders.learning.corpus import Corpus
from decoders.learning.crf import likelihood, likelihood_of
from decoders.learning.crf.blas import serial_blas
from tests.support.oracle import Oracle

TAGS = ["B-X", "I-X", "O"]
LABELS = [["O", "O", "O", "O", "B-X"], [], ["B-X", "I-X", "I-X", "O"], ["B-X"], ["O", "B-X", "B-X"]]
STEPS = {
    "numbers": lambda random: random.normal(size=2).tolist(),
    "names": lambda random: random.choice(list("aaaabcdef"), random.integers(3)).tolist(),
    "values": lambda random: {"a": random.normal(), str(random.integers(9)): random.normal()},
    "logits": lambda random: random.normal(size=3).tolist(),
}
STRUCTURES = [
    {"kind": "crf"},
    {"kind": "crf", "tag_scheme": "bio"},
    {"kind": "semi_crf"},
    {"kind": "semi_crf", "tag_scheme": "bio", "duration": {"max": 3}, "censoring": "both"},
    *({"kind": "semi_crf", "censoring": cut} for cut in ("start", "end", "both")),
]


def small(form, **options):
    """A request with an empty sequence, a single step and a missing observation."""
    random = np.random.default_rng(0)
    sequences = [{"observations": [STEPS[form](random) for _ in y], "labels": y} for y in LABELS]
    sequences[0]["observations"][2] = None
    emission = {"type": "log_scores" if form == "logits" else "linear"}
    return {"kind": "crf", "emission": emission, "sequences": sequences} | options


def fitted(*sequences, **options):
    pairs = [{"observations": x, "labels": y} for x, y in sequences]
    return decoders.fit(
        **{"kind": "crf", "emission": {"type": "linear"}} | options, sequences=pairs
    )


@pytest.mark.parametrize("structure", STRUCTURES)
@pytest.mark.parametrize("form", STEPS)
def test_gradients_match_finite_differences(form, structure):
    assert_gradient_matches(small(form, **structure))


def assert_gradient_matches(fields):
    request = decoders.FitRequest(**fields)
    budget = Budget(GENEROUS, math.inf, 1, lambda cost: None, print)
    function = likelihood_of(request, Corpus.of(request, GENEROUS), budget)
    weights = np.random.default_rng(1).normal(size=function.size)
    nudges = 1e-5 * np.eye(len(weights))
    slopes = [(function(weights + h)[0] - function(weights - h)[0]) / 2e-5 for h in nudges]
    assert function(weights)[1] == pytest.approx(slopes, abs=1e-7)


@pytest.mark.parametrize("options", STRUCTURES[:3] + STRUCTURES[4:])
@pytest.mark.parametrize("form", STEPS)
def test_the_reported_likelihood_is_that_of_the_saved_model(form, options):
    request = small(form, **options)
    fit, total = decoders.fit(**request), 0.0
    emission = fit.model.emission
    structure = fit.model.document() | {"emission": {"type": "log_scores"}}
    for sequence in filter(lambda sequence: sequence["labels"], request["sequences"]):
        obs, _ = emission.score(emission.read(sequence["observations"], False))
        oracle = Oracle({"model": structure, "observations": obs.tolist()})
        path = list(map(TAGS.index, sequence["labels"]))
        labelled = [one for one in oracle.ranked if list(one.path) == path]
        whole_runs = min(labelled, key=lambda one: len(one.segments or ()))
        total += whole_runs.score - oracle.log_likelihood
    assert fit.report.log_likelihood == pytest.approx(total)
    assert fit.report.converged
    assert fit.report.objective == sorted(fit.report.objective)


def test_a_large_sample_recovers_the_law_of_the_labels():
    law = {"means": [[0, 0], [1, 0], [0, 2]], "variances": np.ones((3, 2))}
    moves = [[0.8, 0.1, 0.1], [0.3, 0.6, 0.1], [0.1, 0.4, 0.5]]
    hmm = decoders.load(
        {"kind": "hmm", "transitions": moves, "emission": {"type": "gaussian"} | law}
    )
    samples = [decoders.sample(hmm, 200, seed=seed) for seed in range(101)]
    crf = fitted(*((one.observations, one.path) for one in samples[1:])).model
    ours, true = (
        decoders.decode(model, samples[0].observations, include=["marginals"]).marginals
        for model in (crf, hmm)
    )
    assert np.abs(ours - true).mean() < 0.01


@pytest.mark.parametrize("l1", [0.0, 1.5])
def test_agrees_with_crfsuite_where_both_have_the_same_weights(tmp_path, l1):
    pycrfsuite = pytest.importorskip("pycrfsuite")
    random = np.random.default_rng(0)
    trainer = pycrfsuite.Trainer(verbose=False)
    trainer.set_params({"c1": l1, "c2": 2.0, "epsilon": 1e-9, "delta": 1e-12})
    sequences = []
    for labels in random.integers(3, size=(60, 6)):
        tokens = [[f"f{(label + random.integers(3)) % 5}"] for label in labels]
        sequences.append((tokens, list(map(str, labels))))
        marks = [["first"], [], [], [], [], ["last"]]  # what `initial` and `final` are to us
        marked = [[*token, *mark, "bias"] for token, mark in zip(tokens, marks, strict=True)]
        trainer.append(marked, sequences[-1][1])
    trainer.set("feature.possible_states", True)
    trainer.train(str(tmp_path / "model"))
    fit, last = fitted(*sequences, l1=l1, l2=2, tolerance=0), trainer.logparser.last_iteration
    assert fit.report.objective[-1] == pytest.approx(-last["loss"], abs=1e-5)
    assert fit.report.n_parameters == last["active_features"]
    assert all(all(row.values()) for row in fit.model.document()["emission"]["weights"].values())


def test_the_model_does_not_depend_on_the_threads(monkeypatch):
    monkeypatch.setattr(likelihood, "BLOCK_CELLS", 60)
    request = small("values")
    request["sequences"] *= 30
    assert len({decoders.fit(**request, threads=n).model.digest for n in (1, 2, 3)}) == 1


def test_blocks_and_shares_add_up(monkeypatch):
    request = small("names", tolerance=0)
    request["sequences"] *= 10
    whole = decoders.fit(**request).report
    monkeypatch.setattr(likelihood, "BLOCK_CELLS", 20)
    assert decoders.fit(**request).report.objective[-1] == pytest.approx(whole.objective[-1])


def test_a_rare_feature_has_weights_only_for_its_own_states():
    model = fitted(([["often", "once"], ["often"], ["twice"], ["twice", "often"]], "abbc")).model
    weights = model.document()["emission"]["weights"]
    expected = {"a": {"often", "once"}, "b": {"often", "twice"}, "c": {"often", "twice"}}
    assert {state: set(row) for state, row in weights.items()} == expected


def test_names_that_are_numerals_stay_names():
    model = fitted(([["007"], ["1000000000000"]] * 3, "ab" * 3)).model
    assert model.emission.features == ("007", "1000000000000")


def test_a_state_and_a_feature_that_are_never_seen_are_kept():
    emission = {"type": "linear", "features": ["x", "unseen"]}
    model = fitted(([["x"], []], "ab"), states=list("abc"), emission=emission).model
    assert (model.states, model.emission.features) == (tuple("abc"), ("x", "unseen"))
    assert decoders.decode(model, [[0, 1]], allowed_states={0: ["c"]}).feasible


@pytest.mark.parametrize("unit", [1e-6, 1e9, 1e90])
def test_the_scale_of_a_feature_does_not_matter_without_a_penalty(unit):
    random = np.random.default_rng(0)
    labels = random.integers(2, size=300)
    x = labels + random.normal(size=300)
    plain, scaled = (fitted((x * k, labels), l2=0, tolerance=1e-12).report for k in (1, unit))
    assert scaled.log_likelihood == pytest.approx(plain.log_likelihood)


def test_lengths_are_learned_where_a_chain_cannot():
    labels = ("aaabbbbb" * 3,) * 20
    model = fitted(*(([None] * 24, y) for y in labels), kind="semi_crf").model
    assert decoders.decode(model, [None] * 16).path.tolist() == [0, 0, 0, 1, 1, 1, 1, 1] * 2


def test_a_long_idle_run_neither_forces_a_large_d_nor_is_impossible():
    labels = "." * 3000 + "aaa.." * 10
    model = fitted(([[label] for label in labels], labels), kind="semi_crf").model
    assert np.shape(json.loads(model.json)["duration"]["weights"]) == (2, 3)
    longer = dict(enumerate(zip("." * 5000 + "a" * 7)))
    assert decoders.decode(model, [None] * len(longer), allowed_states=longer).feasible


def test_one_overlong_run_is_cut_into_segments():
    labels = "aab" * 20 + "a" * 7
    fit = fitted(([[label] for label in labels], labels), kind="semi_crf", duration={"max": 3})
    spans = decoders.decode(fit.model, [["a"], ["a"], ["b"]]).segments
    assert spans.end.tolist() == [2, 3]
    assert fit.report.log_likelihood > -10


def test_running_out_of_time_or_iterations_is_reported():
    hurried = decoders.fit(**small("names"), seconds=0).report
    assert (hurried.converged, hurried.stopped_by_budget) == (False, True)
    assert hurried.log_likelihood == pytest.approx(-13 * math.log(3))
    heard = []
    short = decoders.fit(**small("names"), max_iterations=2, progress=heard.append).report
    assert (short.converged, short.stopped_by_budget, short.iterations) == (False, False, 2)
    assert [(one.iteration, one.objective) for one in heard] == list(enumerate(short.objective, 1))


@pytest.mark.parametrize(
    ("observations", "emission", "pointer"),
    [
        ([["a"], ["a", ["b"]]], "linear", "/sequences/1/observations/1/1"),
        ([{"a": 1}, {"a": "x"}], "linear", "/sequences/1/observations/1/a"),
        ([[1.0, 2.0], [1.0]], "linear", "/sequences/1/observations/1"),
        (np.array([[1.0], [np.inf]]), "linear", "/sequences/1/observations/1/0"),
        ([[0, 0], [0, None]], "log_scores", "/sequences/1/labels/1"),
    ],
)
def test_a_bad_step_is_pointed_at(observations, emission, pointer):
    with pytest.raises(decoders.StatepathError) as raised:
        fitted(([None], "a"), (observations, "ab"), emission={"type": emission})
    assert (raised.value.pointer, raised.value.step) == (pointer, 1)


def test_blas_stays_serial_until_the_last_of_overlapping_fits_ends():
    def threads():
        return {one["num_threads"] for one in threadpool_info() if one["user_api"] == "blas"}

    with threadpool_limits(2, "blas"), ExitStack() as second:
        with serial_blas():
            second.enter_context(serial_blas())
        assert threads() == {1}
        second.close()
        assert threads() == {2}


def with_gaps(request):
    """Some labels are unknown, at the ends of sequences too, and one sequence has none."""
    first, empty, second, single, last = request["sequences"]
    first |= {"labels": [None, "O", None, None, "B-X"]}
    second |= {"labels": ["B-X", None, "I-X", None]}
    return request | {"sequences": [first, empty, second, single | {"labels": None}, last]}


@pytest.mark.parametrize("structure", STRUCTURES)
@pytest.mark.parametrize("form", ["names", "logits"])
def test_unknown_labels_are_summed_over(form, structure):
    request = with_gaps(small(form, **structure))
    fit, total = decoders.fit(**request), 0.0
    emission = fit.model.emission
    document = fit.model.document() | {"emission": {"type": "log_scores"}}
    for sequence in filter(lambda sequence: sequence["labels"], request["sequences"]):
        obs, _ = emission.score(emission.read(sequence["observations"], False))
        oracle = Oracle({"model": document, "observations": obs.tolist()})
        known = [(t, TAGS.index(y)) for t, y in enumerate(sequence["labels"]) if y]
        fitting = [one for one in oracle.ranked if all(one.path[t] == y for t, y in known)]
        if None not in sequence["labels"]:
            fitting = [min(fitting, key=lambda one: len(one.segments or ()))]
        total += np.logaddexp.reduce([one.score for one in fitting]) - oracle.log_likelihood
    assert fit.report.log_likelihood == pytest.approx(total)
    assert_gradient_matches(request)


def test_partial_labels_that_no_path_fits_are_pointed_at():
    sequences = [([None] * 2, ["B-X"] * 2), ([], []), ([None] * 3, ["O", None, "E-X"])]
    start = {"kind": "crf", "states": ["B-X", "O", "E-X"], "emission": {"type": "log_scores"}}
    start["transitions"] = [[0, 0, None]] * 3
    with pytest.raises(decoders.InvalidRequest) as raised:
        fitted(*sequences, start=start, emission={"type": "log_scores"})
    assert raised.value.pointer == "/sequences/2/labels"


@pytest.mark.parametrize("structure", STRUCTURES[:4])
@pytest.mark.parametrize("form", STEPS)
def test_training_goes_on_from_a_model_to_the_same_end(form, structure):
    request = small(form, **structure, tolerance=0)
    whole, begun = decoders.fit(**request), decoders.fit(**request, max_iterations=2)
    unmoved = decoders.fit(**request, start=begun.model, seconds=0)
    assert unmoved.report.log_likelihood == pytest.approx(begun.report.log_likelihood)
    resumed = decoders.fit(**request, start=begun.model)
    assert resumed.report.objective[-1] == pytest.approx(whole.report.objective[-1])


def test_going_on_adds_new_names_and_keeps_unseen_weights_and_bans():
    weights = {"a": {"unseen": 3.0}, "b": {"rare": -1.0}}
    start = {"kind": "crf", "states": ["a", "b"], "transitions": [[0, 0], [None, 0]]}
    start["emission"] = {"type": "linear", "weights": weights}
    document = fitted(([["rare"], ["new"]], "ab"), start=start).model.document()
    weights = document["emission"]["weights"]
    assert (weights["a"]["unseen"], document["transitions"][1][0]) == (3.0, None)
    assert weights["b"]["new"] > 0 > weights["b"]["rare"]
    with pytest.raises(decoders.InvalidRequest, match="allows the labels"):
        fitted(([["rare"], ["new"]], "ba"), start=start)
