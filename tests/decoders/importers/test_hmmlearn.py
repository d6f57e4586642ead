import numpy as np
import pytest
from hmmlearn import hmm, vhmm

import decoders
from decoders.importers import from_file, from_hmmlearn

RANDOM = np.random.default_rng(0)
LEVELS = np.repeat(RANDOM.integers(3, size=30), 8)[:, None]
SYMBOLS = LEVELS + RANDOM.integers(2, size=LEVELS.shape)
COUNTS = RANDOM.poisson(LEVELS * [3, 5] + 1)
POINTS = 3 * LEVELS + RANDOM.normal(size=(len(LEVELS), 2)) @ [[1, 0.5], [0, 2]]
COVARIANCES = ["spherical", "diag", "full", "tied"]


def fitted(family, data, **settings):
    return family(3, n_iter=3, random_state=0, **settings).fit(data)


@pytest.mark.parametrize(
    ("family", "data", "settings"),
    [
        (hmm.CategoricalHMM, SYMBOLS, {}),
        (hmm.PoissonHMM, COUNTS, {}),
        (hmm.GaussianHMM, POINTS[:, :1], {}),
        *((hmm.GaussianHMM, POINTS, {"covariance_type": kind}) for kind in COVARIANCES),
        *((hmm.GMMHMM, POINTS, {"covariance_type": kind, "n_mix": 2}) for kind in COVARIANCES),
    ],
)
def test_scores_as_hmmlearn_does(family, data, settings, tmp_path):
    peer = fitted(family, data, **settings)
    score, path = peer.decode(data)
    np.savez(tmp_path / "model.npz", **vars(peer))
    model = from_hmmlearn(peer)
    observations = data[:, 0] if family is hmm.CategoricalHMM else data
    forced = {step: [state] for step, state in enumerate(path)}

    best = decoders.decode(model, observations, include=["log_likelihood"])
    assert best.score == pytest.approx(score, rel=1e-10)
    assert best.log_likelihood == pytest.approx(peer.score(data), rel=1e-10)
    assert decoders.decode(model, observations, allowed_states=forced).score == pytest.approx(score)
    assert from_file(tmp_path / "model.npz").digest == model.digest


def test_spherical_variances_that_were_set_and_not_fitted():
    peer = hmm.GaussianHMM(2, "spherical")
    peer.startprob_, peer.transmat_ = [0.4, 0.6], [[0.9, 0.1], [0.2, 0.8]]
    peer.means_, peer.covars_ = [[0, 0], [4, 5]], [1, 3]
    model = from_hmmlearn(peer, states=["low", "high"], features=["x", "y"])
    assert (model.states, model.emission.features) == (("low", "high"), ("x", "y"))
    assert decoders.decode(model, POINTS).score == pytest.approx(peer.decode(POINTS)[0])


def test_estimators_that_score_otherwise_are_refused():
    with pytest.raises(decoders.Unsupported, match="CategoricalHMM"):
        from_hmmlearn(hmm.MultinomialHMM(2, n_trials=3))
    with pytest.raises(decoders.Unsupported, match="variational"):
        from_hmmlearn(fitted(vhmm.VariationalCategoricalHMM, SYMBOLS))


def test_an_unfitted_estimator_is_refused():
    with pytest.raises(decoders.InvalidModel, match="lacks 'startprob_'"):
        from_hmmlearn(hmm.GaussianHMM(2))


def test_covariances_of_another_shape_are_refused():
    attributes = vars(fitted(hmm.GaussianHMM, POINTS)) | {"covariance_type": "tied"}
    with pytest.raises(decoders.InvalidModel, match=r"shape \(3, 2\)"):
        from_hmmlearn(attributes)
