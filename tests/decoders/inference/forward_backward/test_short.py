import numpy as np
import pytest
from scipy.special import logsumexp

from decoders.factors.emission_scores import EmissionScores
from decoders.factors.factors import Factors
from decoders.factors.transitions import transitions_of
from decoders.inference.forward_backward.posteriors import SumTask
from decoders.inference.forward_backward.short import at_once
from tests.support.oracle import close


@pytest.mark.parametrize(("states", "banded"), [(2, 0), (9, 0), (17, 0), (37, 0), (64, 0), (60, 1)])
def test_a_short_batch_has_the_marginals_of_the_plain_recursion(states, banded):
    random, offsets = np.random.default_rng(states), np.array([0, 1, 1, 20, 27])
    (start, end), a = random.normal(size=(2, states)), random.normal(size=(states, states))
    if banded:
        a[abs(np.subtract(*np.indices(a.shape))) > 3] = -np.inf
    b = random.normal(0, 4, (27, states))
    b[5] += 1e4
    b[7, 0] = -np.inf
    factors = Factors(start, transitions_of(a), end, None, states)
    found = at_once(SumTask(factors, EmissionScores.of_table(b), offsets, ["marginals"]))
    for sequence in (0, 2, 3):
        steps = slice(*offsets[sequence : sequence + 2])
        alpha, beta = [start + b[steps][0]], [end]
        for ahead, behind in zip(b[steps][1:], b[steps][:0:-1], strict=True):
            alpha.append(logsumexp(alpha[-1][:, None] + a, axis=0) + ahead)
            beta.insert(0, logsumexp(a + behind + beta[0], axis=1))
        total = logsumexp(alpha[-1] + end)
        assert found.log_likelihoods[sequence] == close(total)
        assert found.marginals[steps] == close(np.exp(np.add(alpha, beta) - total))
