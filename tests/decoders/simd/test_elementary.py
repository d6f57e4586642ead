"""The vector exponential and logarithm, against the C library's."""

import math

import numba
import numpy as np
import pytest

from decoders.simd.elementary import exp, log
from decoders.simd.lanes import load_some, store_some
from decoders.simd.vector import LANES


@numba.njit
def both(values):
    out, count = np.empty((2, len(values))), len(values)
    for at in range(0, count, LANES):
        x = load_some(values, at, count - at, 1.0)
        store_some(out, at, count - at, exp(x))
        store_some(out, count + at, count - at, log(x))
    return out


def ulps(found, function, values):
    expected = np.array([function(value) for value in values])
    return (abs(found - expected) / np.spacing(abs(expected))).max()


@pytest.mark.parametrize("bounds", [(-708, 709), (-1, 1), (-1e-9, 1e-9)])
def test_exp_is_within_an_ulp(bounds):
    values = np.append(np.random.default_rng(0).uniform(*bounds, 50_000), bounds)
    assert ulps(both(values)[0], math.exp, values) <= 1


@pytest.mark.parametrize("bounds", [(-744, 709), (-1, 1), (-1e-9, 1e-9)])
def test_log_is_within_two_ulps_for_subnormal_numbers_too(bounds):
    values = np.exp(np.random.default_rng(0).uniform(*bounds, 50_000))
    assert ulps(both(values)[1], math.log, values) <= 2


def test_the_exact_cases_are_exact():
    assert both(np.array([0.0, -708.5, -1e30, -np.inf]))[0].tolist() == [1, 0, 0, 0]
    assert both(np.array([1.0, 0.0, 5e-324]))[1].tolist() == [0, -np.inf, math.log(5e-324)]
