"""The products that carry a CRF's weights to its scores, and the marginals back to its weights."""

from decoders.simd.jit import Floats1, Floats2, Ints1, OutFloats1, OutFloats2, kernel
from decoders.simd.lanes import item, load_some, multiply_add, store_some
from decoders.simd.vector import LANES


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
