"""A request's log factors, from the contract's formulas. It shares no code with `decoders`.

It reads valid requests whose arrays are lists or keyed objects, and checks nothing.
"""

import numpy as np
from scipy import special, stats

FORBIDDEN = -np.inf


def log(numbers):
    with np.errstate(divide="ignore"):
        return np.log(numbers)


def spelled_out(value, axes, absent):
    """Lists, from lists or keyed objects. An axis is its names, or None if it is never keyed."""
    if isinstance(value, dict):
        value = [value.get(name, {} if axes[1:] else None) for name in axes[0]]
    if isinstance(value, list):
        return [spelled_out(cell, axes[1:], absent) for cell in value]
    return absent if value is None else value


class Formulas:
    """start[j], move(t, path), end[j], obs[t][j], length(...) and the tag scheme's rules."""

    def __init__(self, request):
        model = self.model = request["model"]
        self.generative = model["kind"] in ("hmm", "hsmm")
        self.semi_markov = "duration" in model
        self.steps = len(request["observations"])
        size = len(model.get("states") or model.get("transitions") or model["initial"])
        self.names = model.get("states") or [str(j) for j in range(size)]
        self.start = self._read(model, "initial", 1, -np.log(size) * self.generative)
        self.end = self._read(model, "final", 1, 0.0)
        self.transitions = self._read(model, "transitions", 2, 0.0)
        self.second_order = self._read(model, "second_order", 3)
        self.step_transitions = self._read(request, "step_transitions", 3)
        self.durations = self._durations(model["duration"]) if self.semi_markov else None

        self.obs = np.zeros((self.steps, size))
        for t, observation in enumerate(request["observations"]):
            if observation is not None:
                self.obs[t] = [log_density(model["emission"], j, observation) for j in range(size)]
        for step, allowed in request.get("allowed_states", {}).items():
            kept = [self.names.index(str(state)) for state in allowed]
            self.obs[int(step), np.setdiff1d(range(size), kept)] = FORBIDDEN

    def _read(self, source, name, axes, default=None):
        if name not in source:
            return None if default is None else np.full((len(self.names),) * axes, default, float)
        absent = 0.0 if self.generative else FORBIDDEN
        table = np.array(spelled_out(source[name], [self.names] * axes, absent), float)
        return log(table) if self.generative else table

    def _durations(self, law):
        if law["type"] == "table":
            return self._read(law, "probabilities" if self.generative else "weights", 2)
        lengths = np.arange(1, law["max"] + 1)
        given = {k: np.reshape(v, (-1, 1)) for k, v in law.items() if isinstance(v, list)}
        match law["type"]:
            case "poisson":
                table = stats.poisson.logpmf(lengths - 1, given["rates"])
            case "negative_binomial":
                table = stats.nbinom.logpmf(lengths - 1, given["successes"], given["probabilities"])
            case "gamma":
                table = stats.gamma.logpdf(lengths, given["shapes"], scale=given["scales"])
            case "gaussian":
                table = stats.norm.logpdf(lengths, given["means"], np.sqrt(given["variances"]))
        return table - special.logsumexp(table, axis=1, keepdims=True)

    def move(self, t, path):
        """The factor on entering step t."""
        if self.second_order is not None and t >= 2:
            return self.second_order[path[t - 2], path[t - 1], path[t]]
        if self.step_transitions is not None:
            return self.step_transitions[t - 1, path[t - 1], path[t]]
        return self.transitions[path[t - 1], path[t]]

    def length(self, state, length, cut_start, cut_end):
        """The factor on a segment: p(l), S(l), S(l)/μ or ΣS(m)/μ."""
        p, total = self.durations[state], np.logaddexp.reduce
        survival = [total(p[m:]) for m in range(len(p))]
        if length > len(p) or survival[0] == FORBIDDEN:
            return FORBIDDEN
        if not cut_start:
            return survival[length - 1] if cut_end else p[length - 1]
        mean = total(survival) - survival[0]
        return (total(survival[length - 1 :]) if cut_end else survival[length - 1]) - mean

    def tag(self, state):
        """The letter and the label. None, the outside of the sequence, is as good as O."""
        letter, _, label = ("O" if state is None else self.names[state]).partition("-")
        return {"L": "E", "U": "S"}.get(letter, letter), label

    def may_follow(self, before, after):
        if "tag_scheme" not in self.model:
            return True
        (old, old_label), (new, new_label) = self.tag(before), self.tag(after)
        led = old in "BI" and old_label == new_label
        match self.model["tag_scheme"]:
            case "bio":
                return new != "I" or led
            case "iob1":
                return new != "B" or led
            case "bioes":
                return led if new in "IE" else old not in "BI"

    def entities(self, path):
        """(label, start, end) for each entity of a well-formed path."""
        found = []
        for t, state in enumerate(path):
            letter, label = self.tag(state)
            if letter in "IE" and found and found[-1][::2] == (label, t):
                found[-1] = (label, found[-1][1], t + 1)
            elif letter != "O":
                found.append((label, t, t + 1))
        return found


def log_density(emission, state, observation):
    """obs for one state and one observation that is not missing."""
    kind, symbols, features = emission["type"], emission.get("symbols"), emission.get("features")
    if kind == "categorical":
        symbol = symbols.index(observation) if isinstance(observation, str) else observation
        return log(emission["probabilities"][state][symbol])
    if kind == "log_scores":
        return FORBIDDEN if observation[state] is None else observation[state]
    if kind == "probabilities":
        prior = emission["priors"][state] if "priors" in emission else 1
        return log(observation[state] / prior)

    if features and isinstance(observation, list) and set(observation) <= set(features):
        observation = [name in observation for name in features]
    x = np.array(observation, float, ndmin=1)
    seen = ~np.isnan(x)
    own = {
        name: np.array(table[state], float, ndmin=1)
        for name, table in emission.items()
        if name not in ("type", "features")
    }
    if kind == "linear":
        return own["weights"] @ x + own.get("bias", [0])[0]
    if not seen.any():
        return 0.0
    if kind == "bernoulli":
        return log(np.where(x == 1, own["probabilities"], 1 - own["probabilities"]))[seen].sum()
    if kind == "poisson":
        return stats.poisson.logpmf(x[seen], own["rates"][seen]).sum()
    weights, n = own.get("weights", np.ones(1)), len(x)
    if "variances" in own:
        own["covariances"] = own["variances"].reshape(-1, n, 1) * np.eye(n)
    laws = zip(own["means"].reshape(-1, n), own["covariances"].reshape(-1, n, n), strict=True)
    parts = [stats.multivariate_normal.logpdf(x[seen], m[seen], c[seen][:, seen]) for m, c in laws]
    return np.logaddexp.reduce(log(weights) + parts)
