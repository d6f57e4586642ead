"""Random models that read tables, and their factors by SciPy. It shares no code with `decoders`."""

import re

import numpy as np
from scipy import special, stats

# Each family's parameters with the range to draw them from, and the one that covariates move.
FAMILIES = {
    "gaussian": ({"means": (-3, 3), "variances": (0.3, 2)}, "means"),
    "student_t": ({"means": (-3, 3), "scales": (0.5, 2), "degrees": (1.5, 9)}, "means"),
    "gamma": ({"shapes": (0.5, 6), "scales": (0.3, 3)}, "scales"),
    "lognormal": ({"means": (-1, 2), "variances": (0.2, 1)}, "means"),
    "beta": ({"alphas": (0.6, 6), "betas": (0.6, 6)}, None),
    "von_mises": ({"means": (-3, 3), "concentrations": (0.3, 9)}, None),
    "poisson": ({"rates": (0.3, 90)}, "rates"),
    "negative_binomial": ({"means": (0.3, 90), "dispersions": (0.4, 9)}, "means"),
    "bernoulli": ({"probabilities": (0.1, 0.9)}, "probabilities"),
}
WITH_ZEROS = ["gamma", "lognormal", "beta", "poisson", "negative_binomial"]
COUNTS = ["poisson", "negative_binomial", "bernoulli"]
SYMBOLS, DAYS = ["a", "b", "c"], ["Mon", "Tue"]


def law_of(family, p, shift=0.0):
    """SciPy's frozen law with these parameters, moved by `shift` on the family's scale."""
    p = {name: np.asarray(value) for name, value in p.items() if name in FAMILIES[family][0]}
    match family:
        case "gaussian":
            return stats.norm(p["means"] + shift, np.sqrt(p["variances"]))
        case "student_t":
            return stats.t(p["degrees"], p["means"] + shift, p["scales"])
        case "gamma":
            return stats.gamma(p["shapes"], scale=p["scales"] * np.exp(shift))
        case "lognormal":
            return stats.lognorm(np.sqrt(p["variances"]), scale=np.exp(p["means"] + shift))
        case "beta":
            return stats.beta(p["alphas"], p["betas"])
        case "von_mises":
            return stats.vonmises(p["concentrations"], p["means"])
        case "poisson":
            return stats.poisson(p["rates"] * np.exp(shift))
        case "negative_binomial":
            r = p["dispersions"]
            return stats.nbinom(r, r / (r + p["means"] * np.exp(shift)))
    return stats.bernoulli(special.expit(special.logit(p["probabilities"]) + shift))


def random_part(family, features, states, random, covariates=None, zeros=False):
    shape, part = (states, len(features)), {"type": family, "features": features}
    if family in ("categorical", "multinomial"):
        shape = (states, len(SYMBOLS if family == "categorical" else features))
        part["probabilities"] = random.dirichlet([3] * shape[1], states)
        part |= {"symbols": SYMBOLS} if family == "categorical" else {}
    else:
        part |= {name: random.uniform(*span, shape) for name, span in FAMILIES[family][0].items()}
    if zeros:
        part["zero_probabilities"] = random.uniform(0.1, 0.5, shape)
    if covariates:
        part["covariates"], part["centres"] = (
            covariates,
            random.normal(size=len(covariates)).tolist(),
        )
        part["slopes"] = random.normal(0, 0.3, (*shape, len(covariates)))
    return part


def takes_covariates(family):
    return family == "categorical" or FAMILIES.get(family, [None])[-1] is not None


def covariate_values(names, centres, columns):
    """T×C, measured from the centres, with NaN where one is missing."""
    table = []
    for name in names:
        column, lag, level = re.fullmatch(r"(\w+)(?:\[-(\d+)])?(?:=(.*))?", name).groups()
        values = [*[None] * int(lag or 0), *columns[column]][: len(columns[column])]
        table.append([np.nan if x is None else x == level if level else x for x in values])
    return np.array(table, float).T - (0 if centres is None else centres)


def shifts_of(part, columns):
    """T×Q×N, or T×Q×M."""
    if "covariates" not in part:
        return np.zeros((len(columns[part["features"][0]]), 1, 1))
    x = covariate_values(part["covariates"], part.get("centres"), columns)
    return np.einsum("tc,qnc->tqn", x, part["slopes"])


def values_of(part, columns):
    """T×1×N."""
    return np.array([columns[name] for name in part["features"]], float).T[:, None]


def log_scores(emission, columns):
    """T×Q."""
    if emission["type"] == "independent":
        return sum(log_scores(part, columns) for part in emission["parts"])
    family, shifts = emission["type"], shifts_of(emission, columns)
    if family == "categorical":
        logs = special.log_softmax(
            np.log(emission["probabilities"]) + np.nan_to_num(shifts), axis=2
        )
        steps = zip(columns[emission["features"][0]], logs, shifts, strict=True)
        rows = [
            0 * row[:, 0] if x is None or np.isnan(shift).any() else row[:, SYMBOLS.index(x)]
            for x, row, shift in steps
        ]
        return np.reshape(rows, logs.shape[:2])
    x = values_of(emission, columns)
    if family == "multinomial":
        x = np.where(np.isnan(x).any(axis=2, keepdims=True), 0, x)
        total = x.sum(axis=2, keepdims=True)
        logs = x * np.log(emission["probabilities"]) - special.gammaln(x + 1)
        return logs.sum(axis=2) + special.gammaln(total + 1)[..., 0]
    law = law_of(family, emission, np.nan_to_num(shifts))
    logs = law.logpmf(x) if family in COUNTS else law.logpdf(x)
    if (z := emission.get("zero_probabilities")) is not None:
        own = np.exp(logs) if family in COUNTS else 0.0
        logs = np.where(x == 0, np.log(z + (1 - z) * own), logs + np.log1p(-z))
    return np.where(np.isnan(x) | np.isnan(shifts), 0.0, logs).sum(axis=2)


def step_transitions(model, columns):
    """(T-1)×Q×Q, in the kind's own numbers."""
    x = covariate_values(model["transition_covariates"], model.get("transition_centres"), columns)
    shifts = np.einsum("tc,ijc->tij", np.nan_to_num(x), model["transition_slopes"])[1:]
    if model["kind"] == "crf":
        return model["transitions"] + shifts
    return special.softmax(np.log(model["transitions"]) + shifts, axis=2)


def random_table_model(kind, states, random):
    """One to three parts, with covariates of every sort. Also the columns that it reads."""
    families = random.choice([*FAMILIES, "categorical", "multinomial"], random.integers(1, 4))
    names = [
        [
            f"x{p}_{n}"
            for n in range({"categorical": 1, "multinomial": 3}.get(f, random.integers(1, 3)))
        ]
        for p, f in enumerate(families)
    ]

    def covariates(earlier):
        sources = [["u"], ["u[-1]"], [f"day={day}" for day in DAYS]]
        for p, (family, (name, *_)) in enumerate(zip(families, names, strict=True)):
            lagged = [f"{name}[-{random.integers(1, 4)}]", *[name] * (p < earlier)]
            if family == "categorical":
                sources += [[f"{one}={symbol}" for symbol in SYMBOLS] for one in lagged]
            elif family in ("beta", "von_mises", "bernoulli", "gaussian"):  # these cannot explode
                sources += [[one] for one in lagged]
        return [name for source in sources if random.random() < 0.4 for name in source]

    parts = [
        random_part(
            str(family),
            names[p],
            states,
            random,
            covariates(p) if takes_covariates(family) else None,
            zeros=family in WITH_ZEROS and random.random() < 0.5,
        )
        for p, family in enumerate(families)
    ]
    emission = {"type": "independent", "parts": parts} if len(parts) > 1 else parts[0]
    generative = kind in ("hmm", "hsmm")

    def table(*shape):
        return (
            random.dirichlet([2] * shape[-1], shape[:-1])
            if generative
            else random.normal(size=shape)
        )

    model = {"kind": kind, "initial": table(states), "transitions": table(states, states)}
    if kind in ("hsmm", "semi_crf"):
        model["duration"] = {
            "type": "table",
            "probabilities" if generative else "weights": table(states, 3),
        }
    elif chosen := covariates(0):
        model["transition_covariates"] = chosen
        model["transition_slopes"] = random.normal(0, 0.5, (states, states, len(chosen)))
    return model | {"emission": emission}


def random_columns(model, steps, random):
    """Those that the model reads, with gaps, repeated values and an outlier."""
    emission, columns = model["emission"], {}
    parts = emission.get("parts", [emission])
    named = [
        *model.get("transition_covariates", []),
        *(n for p in parts for n in p.get("covariates", [])),
    ]
    if any(name.startswith("u") for name in named):
        columns["u"] = random.normal(size=steps).round(1)
    if any(name.startswith("day") for name in named):
        columns["day"] = random.choice(DAYS, steps)
    for part in parts:
        shape = (steps, len(part["features"]))
        if part["type"] == "categorical":
            values = random.choice(SYMBOLS, shape)
        elif part["type"] == "multinomial":
            values = random.poisson(2, shape)
        else:
            first = {name: part[name][0] for name in FAMILIES[part["type"]][0]}
            values = law_of(part["type"], first).rvs(shape, random_state=random)
            if part["type"] in ("student_t", "gamma", "lognormal", "negative_binomial"):
                values[random.random(shape) < 0.1] *= 40
            values[random.random(shape) < 0.3 * ("zero_probabilities" in part)] = 0
        columns |= zip(part["features"], values.T, strict=True)
    return {
        name: [None if random.random() < 0.1 else x for x in column.tolist()]
        for name, column in columns.items()
    }
