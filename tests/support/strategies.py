"""Small /decode requests of every kind. Hypothesis draws their shape, and a seed their numbers."""

import numpy as np
from hypothesis import strategies as st

import decoders

CHAINS, SEMI_MARKOV = ("hmm", "crf"), ("hsmm", "semi_crf")
KINDS = CHAINS + SEMI_MARKOV
EMISSIONS = (
    "log_scores", "categorical", "bernoulli", "gaussian", "gaussian_mixture", "poisson", "linear",
    "probabilities",
)  # fmt: skip
LAWS = ("table", "poisson", "negative_binomial", "gamma", "gaussian")
TAG_SETS = (
    ("bio", ["O", "B-X", "I-X"]),
    ("bio", ["I-X", "B-Y", "B-X", "I-Y"]),
    ("iob1", ["O", "I-X", "B-X"]),
    ("iob1", ["I-X", "I-Y", "B-Y"]),
    ("bioes", ["B-X", "I-X", "E-X", "O"]),
    ("bioes", ["U-Y", "L-X", "B-X"]),
)
MOST_CANDIDATES = 400


def decode(request, **options):
    """`decoders.decode` for a request's JSON."""
    return decoders.decode(**request | options | {"model": decoders.load(request["model"])})


class Dice:
    """Draws tables. With `ties`, weights are whole and probabilities take few values."""

    def __init__(self, seed, generative, *, ties=False, forbidden=0.0):
        self.random = np.random.default_rng(seed)
        self.generative, self.ties, self.forbidden = generative, ties, forbidden

    def positive(self, *shape):
        return (
            self.random.integers(1, 3, shape) if self.ties else self.random.uniform(0.1, 3, shape)
        )

    def real(self, *shape):
        return self.random.integers(-1, 2, shape) if self.ties else self.random.normal(0, 2, shape)

    def gaps(self, *shape):
        return self.random.random(shape) < self.forbidden

    def masses(self, *shape):
        return np.where(self.gaps(*shape), 0.0, self.positive(*shape))

    def distributions(self, *shape):
        masses = self.masses(*shape)
        masses[..., self.random.integers(shape[-1])] += masses.sum(axis=-1) == 0
        return (masses / masses.sum(axis=-1, keepdims=True)).tolist()

    def weights(self, *shape):
        return np.where(self.gaps(*shape), None, self.real(*shape)).tolist()

    def factors(self, *shape):
        """Numbers of the model's own kind."""
        return self.distributions(*shape) if self.generative else self.weights(*shape)

    def duration(self, law, q, longest):
        if law == "table":
            name = "probabilities" if self.generative else "weights"
            return {"type": law, name: self.factors(q, longest)}
        names = {
            "poisson": ["rates"],
            "negative_binomial": ["successes", "probabilities"],
            "gamma": ["shapes", "scales"],
            "gaussian": ["means", "variances"],
        }[law]
        scales = {name: 1 / 4 if name == "probabilities" else 1 for name in names}
        drawn = {name: (self.positive(q) * scale).tolist() for name, scale in scales.items()}
        return {"type": law, "max": longest, **drawn}

    def emission(self, family, q, steps, missing=0.0):
        """An emission, and observations for it. `missing` is the share of null steps and cells."""
        random = self.random
        n, either = int(random.integers(1, 4)), random.random() < 0.5
        match family:
            case "categorical":
                fields = {
                    "probabilities": self.distributions(q, n + 1),
                    "symbols": [*"abcd"[: n + 1]],
                }
                data = random.choice(fields["symbols"], steps)
            case "bernoulli":
                certain = random.integers(0, 2, (q, n))
                fields = {
                    "probabilities": np.where(self.gaps(q, n), certain, self.positive(q, n) / 4)
                }
                data = random.integers(0, 2, (steps, n))
            case "gaussian" | "gaussian_mixture":
                shape = (q, n) if family == "gaussian" else (q, 2, n)
                roots = self.real(*shape, n) / 2
                full = {"covariances": roots @ roots.swapaxes(-1, -2) + np.eye(n)}
                fields = full if either else {"variances": self.positive(*shape)}
                fields["means"] = self.real(*shape)
                if family == "gaussian_mixture":
                    fields["weights"] = self.distributions(q, 2)
                data = self.real(steps, n)
            case "poisson":
                fields, data = {"rates": self.masses(q, n)}, random.poisson(1, (steps, n))
            case "linear":
                fields = {"weights": self.real(q, n)} | ({"bias": self.real(q)} if either else {})
                data = self.real(steps, n)
            case "log_scores":
                fields, data = {}, np.array(self.weights(steps, q), object)
            case "probabilities":
                fields = {"priors": (self.positive(q) / 4)} if either else {}
                if either:
                    fields["priors"] /= fields["priors"].sum()
                data = self.masses(steps, q)
        if family in ("bernoulli", "gaussian", "gaussian_mixture", "poisson"):
            data = np.where(random.random(data.shape) < missing, None, data)
        observations = [None if random.random() < missing else step for step in data.tolist()]
        fields = {name: np.asarray(table).tolist() for name, table in fields.items()}
        return {"type": family, **fields}, observations


@st.composite
def requests(
    draw, kinds=KINDS, emissions=EMISSIONS, *, without=(), always=(), min_steps=0, steps=None
):
    """A request with at most `MOST_CANDIDATES` candidates, unless `steps` (a strategy) is given.

    `without` and `always` name features: final, tag_scheme, censoring, second_order,
    step_transitions, allowed_states, forbidden, missing and ties. Some requests have no path.
    """
    # Hypothesis favours the first of few choices, so the seed makes those that should be even.
    seed = draw(st.integers(0, 2**32))
    choices = np.random.default_rng([seed, 1])

    def sometimes(name, share):
        return name in always or (name not in without and choices.random() < share)

    def one_of(options):
        return options[choices.integers(len(options))]

    kind, ties = draw(st.sampled_from(kinds)), sometimes("ties", 0.3)
    generative, semi_markov = kind in ("hmm", "hsmm"), kind in SEMI_MARKOV
    forbidden = one_of([0.1, 0.3]) if sometimes("forbidden", 0.5) else 0.0
    dice = Dice(seed, generative, ties=ties, forbidden=forbidden)
    model, q = {"kind": kind}, one_of([1, 2, 2, 2, 3, 3, 3, 4])
    if sometimes("tag_scheme", 0.25):
        model["tag_scheme"], model["states"] = one_of(TAG_SETS)
        q = len(model["states"])
    elif choices.random() < 0.5:
        model["states"] = [*"pqrs"[:q]]
    most = max(t for t in range(1, 8) if q * (q + semi_markov) ** (t - 1) <= MOST_CANDIDATES)
    count = max(most - one_of([0, 0, 0, 0, 1, 1, 2, 3, 8]), min_steps)
    count = count if steps is None else draw(steps)

    model["transitions"] = dice.factors(q, q)
    if choices.random() < 0.8:
        model["initial"] = dice.factors(q)
    if sometimes("final", 0.4):
        model["final"] = (dice.masses(q) / 4).tolist() if generative else dice.weights(q)
    families = [family for family in emissions if family != "linear" or not generative]
    whole = [family for family in families if family in ("log_scores", "linear")]
    family = one_of(whole if ties and whole and not generative else families)
    missing = 0.25 * sometimes("missing", 0.4)
    model["emission"], observations = dice.emission(family, q, count, missing)
    request = {"model": model, "observations": observations}

    if semi_markov:
        law = "table" if ties or choices.random() < 0.3 else one_of(LAWS)
        model["duration"] = dice.duration(law, q, one_of([1, 2, 3, 3, 4, 8]))
        if sometimes("censoring", 0.6):
            model["censoring"] = one_of(["end", "start", "both"])
    elif sometimes("second_order", 0.25):
        model["second_order"] = dice.factors(q, q, q)
    elif count > 1 and sometimes("step_transitions", 0.3):
        request["step_transitions"] = dice.factors(count - 1, q, q)
    if count and sometimes("allowed_states", 0.3):
        names = model.get("states", range(q))
        request["allowed_states"] = {
            str(step): [names[j] for j in choices.permutation(q)[: one_of([1, 2])]]
            for step in choices.integers(-1, count, 2)
        }
    return request
