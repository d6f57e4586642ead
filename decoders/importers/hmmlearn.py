"""hmmlearn's CategoricalHMM, GaussianHMM, GMMHMM and PoissonHMM."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from decoders.common.arrays import Array
from decoders.errors import InvalidModel, Unsupported, quoted
from decoders.importers.archives import Archive, opened
from decoders.model.model import Model, load

# Attributes that mark the estimators whose scores no model here reproduces.
UNSUPPORTED = {
    "n_trials": "MultinomialHMM scores vectors of counts; for single symbols, use CategoricalHMM.",
    "transmat_posterior_": "A variational model decodes with expectations, not with parameters.",
}


def from_hmmlearn(
    source: Any,
    *,
    states: Sequence[str] | None = None,
    symbols: Sequence[str] | None = None,
    features: Sequence[str] | None = None,
) -> Model:
    """The `hmm` of a fitted estimator, or of its attributes, which may be given names.

    The attributes are a mapping, or the file of `numpy.savez(path, **vars(estimator))`.
    """
    with opened(
        source if isinstance(source, Mapping | str | os.PathLike) else vars(source)
    ) as kept:
        for name, reason in UNSUPPORTED.items():
            if name in kept.names:
                raise Unsupported(reason)
        chain = {"initial": kept.array("startprob_"), "transitions": kept.array("transmat_")}
        emission = _emission(kept)
    names = {"symbols": symbols, "features": features}
    emission |= {field: given for field, given in names.items() if given is not None}
    return load({"kind": "hmm", "states": states, **chain, "emission": emission})


def _emission(kept: Archive) -> dict[str, Any]:
    if "emissionprob_" in kept.names:
        return {"type": "categorical", "probabilities": kept.array("emissionprob_")}
    if "lambdas_" in kept.names:
        return {"type": "poisson", "rates": kept.array("lambdas_")}
    means = kept.array("means_")
    # GaussianHMM keeps the compact form in private, and its property `covars_` expands that.
    covars = kept.array("_covars_" if "_covars_" in kept.names else "covars_")
    law = {"means": means} | _spread(covars, str(kept.array("covariance_type")), means.shape)
    if "weights_" in kept.names:
        return {"type": "gaussian_mixture", "weights": kept.array("weights_"), **law}
    return {"type": "gaussian", **law}


def _spread(covars: Array, covariance_type: str, shape: tuple[int, ...]) -> dict[str, Array]:
    """Variances or covariances for each Gaussian, whose means have this shape."""
    try:
        match covariance_type:
            case "diag" | "spherical":
                return {"variances": np.broadcast_to(covars.reshape(*shape[:-1], -1), shape)}
            case "tied":  # shared by all states, or in a mixture by one state's components
                shared = np.expand_dims(covars, -3)
                return {"covariances": np.broadcast_to(shared, (*shape, *shape[-1:]))}
            case "full":
                return {"covariances": covars}
    except ValueError:
        pass
    raise InvalidModel(
        f"Covariances of shape {covars.shape} do not go with means of shape {shape} under the "
        f"covariance type {quoted(covariance_type)}."
    )
