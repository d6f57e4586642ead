"""Products of feature rows with an (N + 1)×Q table of weights, whose last row is the bias.

Both forms of rows add in one order, bias first, so that they give the same scores. To train
a CRF, the transposed products carry the marginals back to the weights.
"""

from decoders.simd.jit import Floats1, Floats2, Ints1, OutFloats1, OutFloats2, OutInts1, kernel
from decoders.simd.lanes import item, load_some, multiply_add, splat, store_some
from decoders.simd.vector import LANES


@kernel
def dense_scores(data: Floats2, weights: Floats2, out: OutFloats2) -> None:
    """b[t] = bias + Σ data[t][n]·weights[n]."""
    width, states = data.shape[1], weights.shape[1]
    for step in range(len(out)):
        for state in range(0, states, LANES):
            score = load_some(weights, width * states + state, states - state, 0.0)
            for n in range(width):
                row = load_some(weights, n * states + state, states - state, 0.0)
                score += row * item(data, step * width + n)
            store_some(out, step * states + state, states - state, score)


@kernel
def sparse_scores(
    starts: Ints1, features: Ints1, values: Floats1, weights: Floats2, out: OutFloats2
) -> None:
    """b[t] = Σ value·weights[feature], over the entries from starts[t] to starts[t + 1]."""
    states = weights.shape[1]
    for step in range(len(out)):
        for state in range(0, states, LANES):
            score = splat(0.0)
            for entry in range(item(starts, step), item(starts, step + 1)):
                at = item(features, entry) * states + state
                score += load_some(weights, at, states - state, 0.0) * item(values, entry)
            store_some(out, step * states + state, states - state, score)


@kernel
def compress_rows(
    steps: Ints1,
    counts: Ints1,
    features: Ints1,
    values: Floats1,
    bias: int,
    starts: OutInts1,
    kept_features: OutInts1,
    kept_values: OutFloats1,
) -> int:
    """Builds compressed rows of the bias and the known features. Returns their entries' count."""
    row = entry = kept = 0
    for step in range(len(starts)):
        starts[step] = kept
        if row < len(steps) and item(steps, row) == step:
            kept_features[kept], kept_values[kept] = bias, 1.0
            kept += 1
            for at in range(entry, entry + item(counts, row)):
                kept_features[kept], kept_values[kept] = item(features, at), item(values, at)
                kept += item(features, at) >= 0
            row, entry = row + 1, entry + item(counts, row)
    return kept


@kernel
def sparse_credits(
    starts: Ints1, features: Ints1, values: Floats1, marginals: Floats2, out: OutFloats2
) -> None:
    """out[feature] += value·marginals[t], over the entries from starts[t] to starts[t + 1]."""
    states = marginals.shape[1]
    for step in range(len(marginals)):
        for state in range(0, states, LANES):
            left = states - state
            shares = load_some(marginals, step * states + state, left, 0.0)
            for entry in range(item(starts, step), item(starts, step + 1)):
                at = item(features, entry) * states + state
                total = multiply_add(shares, item(values, entry), load_some(out, at, left, 0.0))
                store_some(out, at, left, total)


@kernel
def add_products(values: Floats1, source: Floats1, at: Ints1, out: OutFloats1, to: Ints1) -> None:
    """out[to[k]] += values[k]·source[at[k]]."""
    for k in range(len(values)):
        out[item(to, k)] += item(values, k) * item(source, item(at, k))
