"""A stationary start, fixed parameters, partial labels and standard errors, against SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special, stats

import decoders
from benchmarks.coverage import covered
from tests.decoders.learning.test_em import drawn, em

TRUE = {
    "kind": "hmm",
    "states": ["low", "high"],
    "initial": [2 / 3, 1 / 3],
    "transitions": [[0.9, 0.1], [0.2, 0.8]],
    "emission": {"type": "gaussian", "means": [[0.0], [2.5]], "variances": [[1.0], [1.5]]},
}
VECTOR = np.array([2 / 3, 0.1, 0.2, 0, 2.5, 1, 1.5])  # P(low first), the two moves, and the laws
DATA = drawn(TRUE, 240).reshape(8, 30)


def log_likelihood(vector, data=DATA, labels=None, stationary=False):
    """The forward algorithm of the textbook, on equally long sequences."""
    first, up, down = vector[:3]
    first = down / (up + down) if stationary else first
    densities = stats.norm.pdf(data[:, :, None], vector[3:5], np.sqrt(vector[5:]))
    if labels is not None:
        densities *= (labels[:, :, None] < 0) | (labels[:, :, None] == [0, 1])
    predicted, total = np.array([first, 1 - first]), 0.0
    for step in densities.swapaxes(0, 1):
        sums = (predicted * step).sum(axis=1, keepdims=True)
        total += np.log(sums).sum()
        predicted = (predicted * step / sums) @ [[1 - up, up], [down, 1 - down]]
    return total


def maximum(free=range(7), **options):
    """The likeliest vector in which only these entries differ from `VECTOR`, and its value."""
    free = list(free)

    def whole(x):
        vector = VECTOR.copy()
        vector[free] = np.r_[special.expit(x[:3]), x[3:5], np.exp(x[5:])][free]
        return vector

    start = np.r_[special.logit(VECTOR[:3]), VECTOR[3:5], np.log(VECTOR[5:])]
    found = optimize.minimize(lambda x: -log_likelihood(whole(x), **options), start)
    return whole(found.x), -found.fun


def vector_of(document):
    (_, up), (down, _) = document["transitions"]
    laws = np.ravel([document["emission"][name] for name in ("means", "variances")])
    return np.array([document.get("initial", [None])[0], up, down, *laws], float)


def fitted(labels=None, data=DATA, **options):
    rows = [None] * len(data) if labels is None else np.where(labels < 0, None, labels).tolist()
    sequences = [{"observations": x, "labels": y} for x, y in zip(data, rows, strict=True)]
    fields = {"kind": "hmm", "n_states": 2, "pseudocount": 0, "tolerance": 1e-12} | options
    return decoders.fit(emission={"type": "gaussian"}, sequences=sequences, **fields)


def labels_of(share):
    labels = (np.random.default_rng(0).normal(DATA, 0.3) > 1.2).astype(int)
    return np.where(np.random.default_rng(1).random(DATA.shape) < share, labels, -1)


@pytest.mark.parametrize("share", [0, 0.1, 1])
@pytest.mark.parametrize("initial", [None, "stationary"])
def test_the_maximum_and_its_standard_errors_are_scipys(initial, share):
    options = {"labels": labels_of(share), "stationary": bool(initial)}
    free = range(bool(initial), 7)
    best, value = maximum(free, **options)
    fit = fitted(options["labels"] if share else None, initial=initial, standard_errors=True)
    found, report = vector_of(fit.model.document()), fit.report
    assert (report.method, report.n_parameters) == ("counting" if share == 1 else "em", len(free))
    assert report.log_likelihood == pytest.approx(value, abs=1e-6)
    assert_allclose(found[free], best[free], atol=2e-4)
    assert np.diff(report.objective, prepend=-np.inf).min() > -1e-9
    if initial:
        assert found[0] == pytest.approx(found[2] / (found[1] + found[2]))

    def gradient(vector):
        return optimize.approx_fprime(vector, lambda x: log_likelihood(x, **options), 1e-5)

    information = -optimize.approx_fprime(best, gradient, 1e-4)[free][:, free]
    errors = np.sqrt(np.linalg.inv(information).diagonal())
    assert_allclose(vector_of(report.standard_errors)[free], errors, rtol=0.01)


@pytest.mark.parametrize(
    ("fixed", "free"),
    [
        (["/transitions"], [0, 3, 4, 5, 6]),
        (["/initial", "/transitions/low/high"], [2, 3, 4, 5, 6]),
        (["/emission"], [0, 1, 2]),
        (["/emission/means"], [0, 1, 2, 5, 6]),
        (["/emission/means/1", "/emission/variances/low/0"], [0, 1, 2, 3, 6]),
    ],
)
@pytest.mark.parametrize("share", [0, 1])
def test_fixed_parameters_are_kept_and_the_rest_is_maximised(fixed, free, share):
    labels = labels_of(share)
    best, value = maximum(free, labels=labels)
    fit = fitted(labels if share else None, start=TRUE, fixed=fixed, standard_errors=True)
    found, held = vector_of(fit.model.document()), np.setdiff1d(range(7), free)
    assert_allclose(found[held], VECTOR[held], rtol=1e-14)
    assert_allclose(found, best, atol=2e-3)
    assert fit.report.log_likelihood == pytest.approx(value, abs=1e-4)
    assert fit.report.n_parameters == len(free)
    assert np.flatnonzero(vector_of(fit.report.standard_errors) > 0).tolist() == free


def test_a_fixed_move_under_a_stationary_start():
    _, value = maximum(range(2, 7), stationary=True)
    fit = fitted(start=TRUE, fixed=["/transitions/0"], initial="stationary")
    assert fit.report.log_likelihood == pytest.approx(value, abs=1e-5)


def test_the_rest_of_a_row_shares_what_its_fixed_entries_leave():
    emission = {"type": "categorical", "symbols": list("abc"), "probabilities": [[0.5, 0.25, 0.25]]}
    start = {"kind": "hmm", "transitions": [[1]], "emission": emission}
    fit = em(
        "categorical", "abbbc", start=start, fixed=["/emission/probabilities/0/a"], pseudocount=0
    )
    assert_allclose(fit.model.document()["emission"]["probabilities"], [[0.5, 0.375, 0.125]])
    assert fit.report.n_parameters == 1


def test_a_fixed_field_of_a_duration_law():
    duration = {"type": "gamma", "shapes": [4, 4], "scales": [2, 2], "max": 60}
    start = TRUE | {"kind": "hsmm", "transitions": [[0, 1], [1, 0]], "duration": duration}
    truth = np.tile([0] * 10 + [1] * 4 + [0] * 14 + [1] * 6, 5)
    data = np.random.default_rng(0).normal(2.5 * truth, 0.1)
    fit = em("gaussian", data, kind="hsmm", start=start, fixed=["/duration/shapes"], pseudocount=0)
    found = fit.model.document()["duration"]
    assert found["shapes"] == [4, 4]
    assert_allclose(
        np.exp(fit.model.factors.durations.closed.later) @ np.arange(1, 61), [12, 5], 0.02
    )


@pytest.mark.parametrize("kind", ["hmm", "hsmm"])
def test_a_few_labels_name_the_states_in_any_order(kind):
    truth = np.arange(300) // 20 % 3
    data, labels = np.random.default_rng(0).normal(10 * truth), [None] * 300
    labels[3], labels[25] = "z", "a"
    sequences = [{"observations": data, "labels": labels}, {"observations": data[:50]}]
    fit = decoders.fit(
        kind=kind, emission={"type": "gaussian"}, states=["a", "m", "z"], sequences=sequences
    )
    assert_array_equal(decoders.decode(fit.model, data).path, np.take([2, 0, 1], truth))
    held = decoders.decode(
        fit.model, data, allowed_states={3: ["z"], 25: ["a"]}, include=["log_likelihood"]
    )
    free = decoders.decode(fit.model, data[:50], include=["log_likelihood"])
    assert fit.report.log_likelihood == pytest.approx(held.log_likelihood + free.log_likelihood)


@pytest.mark.parametrize("pseudocount", [0, None])
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_a_parameter_on_its_bound_has_no_standard_error(pseudocount, unit):
    data = np.r_[np.zeros(50), np.random.default_rng(0).normal(9, 1, 50)] * unit
    options = {"pseudocount": pseudocount, "standard_errors": True}
    errors = em("gaussian", data, n_states=2, **options).report.standard_errors
    assert errors["initial"] == errors["transitions"][1] == [None, None]
    assert errors["emission"]["variances"][0] == [None]
    assert_allclose(errors["emission"]["means"][1], data[50:].std() / 50**0.5, rtol=1e-3)


def test_intervals_cover_the_truth():
    assert 0.91 < np.mean([covered("poisson", seed) for seed in range(60)]) < 0.99


@pytest.mark.parametrize(
    ("options", "pointer", "message"),
    [
        ({"fixed": ["/transitions"]}, "/fixed", "Add a 'start'"),
        ({"start": TRUE, "fixed": ["/initial", "/emission/mean"]}, "/fixed/1", "'/emission/means'"),
        ({"start": TRUE, "fixed": ["transitions"]}, "/fixed/0", "'/transitions'"),
        ({"start": TRUE, "fixed": ["/transitions/2"]}, "/fixed/0", "2×2, with no entry '2'"),
        ({"start": TRUE, "fixed": ["/initial/0/0"]}, "/fixed/0", "no entry '0'"),
        ({"start": TRUE | {"transitions": np.eye(2)}, "initial": "stationary"}, "/initial", "more"),
        ({"start": TRUE, "n_states": [2, 3]}, "/n_states", "single number"),
        ({"n_states": []}, "/n_states", "from 1 to 64"),
        ({"n_states": [2, True]}, "/n_states", "not true"),
        ({"kind": "hsmm", "standard_errors": True}, "/standard_errors", "kind 'hmm'"),
        ({"n_states": 14, "standard_errors": True}, "/standard_errors", "not 223"),
    ],
)
def test_a_request_that_cannot_be_met_is_pointed_at(options, pointer, message):
    with pytest.raises(decoders.StatepathError, match=message) as refusal:
        fitted(**options)
    assert refusal.value.pointer == pointer
