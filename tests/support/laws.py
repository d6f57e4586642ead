"""Random emissions of each family with a law, and their log densities by SciPy."""

import numpy as np
from scipy import special, stats

import decoders

LAWS = ["categorical", "bernoulli", "poisson", "gaussian", "full", "mixture", "full_mixture"]


def random_emission(law, states, width, random):
    shape = (states, 2, width) if "mixture" in law else (states, width)
    if law == "categorical":
        return {"type": law, "probabilities": random.dirichlet(np.ones(width + 1), states)}
    if law == "bernoulli":
        return {"type": law, "probabilities": random.uniform(0.05, 0.95, shape)}
    if law == "poisson":
        return {"type": law, "rates": np.exp(random.uniform(-1, 5, shape))}
    emission = {"type": "gaussian", "means": random.normal(0, 4, shape)}
    if "full" in law:
        roots = random.normal(0, width**-0.5, (*shape, width))
        emission["covariances"] = roots @ roots.mT + 0.3 * np.eye(width)
    else:
        emission["variances"] = random.uniform(0.3, 2, shape)
    if "mixture" in law:
        emission |= {"type": "gaussian_mixture", "weights": random.dirichlet([9, 9], states)}
    return emission


def request_of(law):
    """The `emission` with which `fit` is asked for this law."""
    family = "gaussian_mixture" if "mixture" in law else "gaussian" if law == "full" else law
    return {"type": family} | ({"covariance": "full"} if "full" in law else {})


def model_of(emission, **fields):
    return decoders.load({"kind": "crf", "emission": emission} | fields)


def scores(model, observations, lenient=False):
    table, rows = model.emission.score(model.emission.read(observations, lenient))
    return table[rows]


def log_densities(emission, data):
    """T×Q. NaN is marginalised out."""
    fields = {name: np.asarray(value) for name, value in emission.items()}
    data = np.asarray(data, float)
    match emission["type"]:
        case "categorical":
            return np.log(fields["probabilities"].T[data.astype(int)])
        case "bernoulli":
            return np.nansum(stats.bernoulli.logpmf(data[:, None], fields["probabilities"]), 2)
        case "poisson":
            return np.nansum(stats.poisson.logpmf(data[:, None], fields["rates"]), 2)
    width = data.shape[1]
    weights = fields.get("weights", np.ones((len(fields["means"]), 1)))
    means = fields["means"].reshape(-1, width)
    if "variances" in fields:
        fields["covariances"] = fields["variances"][..., None] * np.eye(width)
    matrices = fields["covariances"].reshape(-1, width, width)
    parts = np.zeros((len(data), len(means)))
    for seen in np.unique(~np.isnan(data), axis=0):
        at = (~np.isnan(data) == seen).all(axis=1)
        for law in range(len(means) * seen.any()):
            normal = stats.multivariate_normal(means[law, seen], matrices[law][seen][:, seen])
            parts[at, law] = normal.logpdf(data[at][:, seen])
    return special.logsumexp(parts.reshape(-1, *weights.shape), axis=2, b=weights)


def with_gaps(data, random, share=0.2):
    data = np.where(random.random(data.shape) < share, np.nan, data)
    data[len(data) // 2] = np.nan
    return data
