"""Expected counts, against enumeration and as the derivatives that they are."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings

import decoders
from decoders.api.options import options_of
from decoders.api.posing import pose
from decoders.factors.durations import ByStart, Durations
from decoders.factors.emission_scores import EmissionScores
from decoders.factors.factors import Factors
from decoders.factors.transitions import DenseTransitions, SparseTransitions
from decoders.inference.forward_backward import forward_backward
from tests.support.forms import in_both_forms, log_space
from tests.support.oracle import Oracle, close
from tests.support.strategies import requests


def expectations(*arguments, **options):
    return forward_backward(*arguments, {"marginals", "counts"}, **options)


def parts_of(found):
    return found.log_likelihoods, found.marginals, *found.counts[:3]


@in_both_forms
@settings(max_examples=50)
@given(request_=requests(without=["second_order", "step_transitions", "allowed_states"]))
def test_counts_over_many_sequences_equal_enumeration(form, request_):
    model, steps = decoders.load(request_["model"]), request_["observations"]
    sequences = [[], steps[:1], steps, [], steps[:0:-1], []]
    offsets = np.cumsum([0, *map(len, sequences)])
    problem = pose(model, model.emission.read(sum(sequences, []), False), options_of())  # noqa: RUF017
    with form():
        found = expectations(problem.factors, problem.emissions, offsets)

    q = model.n_states
    starts, ends, moves = np.zeros(q), np.zeros(q), np.zeros((q, q))
    lengths = np.zeros((4, q, model.factors.durations.longest if model.semi_markov else 1))
    for n, sequence in enumerate(sequences):
        oracle = Oracle({"model": request_["model"], "observations": sequence})
        assert found.log_likelihoods[n] == close(oracle.log_likelihood)
        assert found.marginals[offsets[n] : offsets[n + 1]] == close(oracle.marginals)
        for one in oracle.ranked if sequence else []:
            probability = oracle.path_probability(one)
            starts[one.path[0]] += probability
            ends[one.path[-1]] += probability
            for before, after in pairwise(one.segments):
                moves[before[0], after[0]] += probability
            for state, start, end in one.segments:
                lengths[2 * (end == len(sequence)) + (start > 0), state, end - start - 1] += (
                    probability
                )
    assert (*found.counts[:3],) == (close(starts), close(ends), close(moves))
    assert found.counts.durations == (close(lengths) if model.semi_markov else None)


@in_both_forms
@pytest.mark.parametrize("longest", [0, 5])
@pytest.mark.parametrize(("states", "density"), [(11, 1), (37, 1), (70, 0.05)])
def test_counts_past_one_panel_are_the_gradient(form, states, density, longest):
    random = np.random.default_rng(states)
    arcs = np.nonzero((random.random((states, states)) < density) | np.eye(states, dtype=bool))
    offsets = np.array([0, 3, 4, 150, 600])
    shapes = (600, states), states, states, len(arcs[0]), (4, states, longest)
    point, direction = ([random.normal(size=shape) for shape in shapes] for _ in range(2))

    def moved(distance):
        obs, start, end, weights, tables = (
            p + distance * d for p, d in zip(point, direction, strict=True)
        )
        moves = (
            SparseTransitions(states, *arcs, weights)
            if density < 1
            else DenseTransitions(weights.reshape(states, -1))
        )
        lengths = Durations(ByStart(*tables[:2]), ByStart(*tables[2:]), True) if longest else None
        with form():
            return expectations(
                Factors(start, moves, end, lengths, states), EmissionScores.of_table(obs), offsets
            )

    slope = (moved(1e-5).log_likelihoods - moved(-1e-5).log_likelihoods).sum() / 2e-5
    found = moved(0)
    counts = found.marginals, *found.counts[: 4 if longest else 3]
    assert sum(map(np.vdot, counts, direction)) == pytest.approx(slope, abs=1e-5)


def test_sequences_that_need_log_space_or_have_no_path_spoil_no_other():
    stay = DenseTransitions(np.where(np.eye(2), 0.0, -np.inf))
    factors = Factors(np.zeros(2), stay, np.zeros(2), None, 2)
    mild, returning, broken = [[0, 0]] * 2, [[0, -900], [-2000, 0]], [[0, -np.inf], [-np.inf, 0]]
    emissions = EmissionScores.of_table(np.array(mild + returning + broken + mild))
    found = expectations(factors, emissions, np.arange(0, 10, 2))
    assert found.log_likelihoods == close([np.log(2), -900, -np.inf, np.log(2)])
    assert found.marginals == close(np.repeat([[0.5, 0.5], [0, 1], [0, 0], [0.5, 0.5]], 2, axis=0))
    assert found.counts.transitions == close(np.diag([1.0, 2.0]))
    # A weight too large for the scaled form sends them all there.
    heavy = expectations(replace(factors, end=np.full(2, 800.0)), emissions, np.arange(0, 10, 2))
    assert (heavy.log_likelihoods, heavy.counts.transitions) == (
        close(found.log_likelihoods + 800),
        close(found.counts.transitions),
    )


@pytest.mark.parametrize("longest", [0, 5])
def test_counts_near_the_limits_of_the_scaled_form_equal_those_of_log_space(longest):
    """Marginals are normalised, so only the counts show a backward pass that loses mass."""
    random, offsets = np.random.default_rng(0), np.arange(0, 400, 6)

    def weights(*shape):
        drawn = random.choice([0, 39]) - random.choice([30, 100, 250]) * abs(
            random.normal(size=shape)
        )
        return np.where(random.random(shape) < 0.15, -np.inf, drawn)

    for _ in range(300):
        lengths = Durations.of(weights(3, longest), "none") if longest else None
        parts = weights(3), DenseTransitions(weights(3, 3)), weights(3), lengths, 3
        emissions = EmissionScores.of_table(weights(offsets[-1], 3))
        found = expectations(Factors(*parts), emissions, offsets)
        with log_space():
            expected = expectations(Factors(*parts), emissions, offsets)
        for pair in zip(parts_of(found), parts_of(expected), strict=True):
            np.testing.assert_allclose(*pair, rtol=1e-9, atol=1e-22)
