"""Scores candidates one by one, each from its number. Nothing is maximised or shared.

A number has a digit for each step, the last step's being the most significant. The digit is the
step's label. In a semi-Markov model it may also be Q, for a step whose segment runs on into the
next. So counting upwards meets tied candidates in the order of Viterbi's tie rule.

Along a transcript, a step has fewer `choices` than Q: the next step's label and those just below
it. Each digit but the last then counts among these.
"""

import math

import numpy as np

from decoders.inference.outliers import Parts
from decoders.inference.paths import BlockFactors, add_up
from decoders.inference.split import Split, difference
from decoders.simd.jit import Floats2, Ints1, OutFloats1, OutInts1, OutInts2, inline, kernel


@kernel
def score_each(
    block: BlockFactors,
    offsets: Ints1,
    n_labels: int,
    choices: int,
    numbers: Ints1,
    paths: OutInts2,
    segmentations: OutInts2,
    totals: OutFloats1,
    given: Floats2,
    scores: OutFloats1,
) -> Parts:
    """Spell each candidate out in its row of `paths` and `segmentations`, or in their only row.

    `given` holds two `Split` scores: that from which `scores` are measured, and the best so far.
    The new best is returned.
    """
    zero = Split(given[0, 0], given[0, 1], given[0, 2])
    best = Split(given[1, 0], given[1, 1], given[1, 2])
    pairs = len(block.start) > n_labels
    for n in range(len(numbers)):
        row = min(n, len(paths) - 1)
        path, segmentation = paths[row], segmentations[row]
        scores[n] = -math.inf
        longest = _spell(numbers[n], n_labels, choices, pairs, path, segmentation)
        if longest <= block.lengths.shape[2] and path[0] >= 0:
            score = Split(*add_up(block, offsets, path, segmentation, totals))
            scores[n] = difference(score, zero)
            if difference(score, best) > 0:
                best = score
    return best.ordinary, best.high, best.low


@inline
def _spell(
    number: int, labels: int, choices: int, pairs: bool, path: OutInts1, segmentation: OutInts1
) -> int:
    """Fill in a candidate's states and segmentation. Returns its longest segment; 0 in a chain."""
    base, last = choices + (len(segmentation) > 0), len(path) - 1
    previous, opened, longest = labels, 0, 0
    for t in range(len(path)):
        higher = int(np.int64(np.uint64(number) // np.uint64(base)))  # quicker without a sign
        label = number - higher * base if t < last else number
        number = higher
        path[t] = previous * labels + label if pairs else label
        previous = label
        if len(segmentation):
            segmentation[t] = 0
            if label < choices or t == last:
                path[opened:t], segmentation[t] = label, t + 1 - opened
                opened, longest = t + 1, max(longest, segmentation[t])
    for t in range(last - 1 if choices < labels else -1, -1, -1):
        runs_on = len(segmentation) and not segmentation[t]
        path[t] = path[t + 1] - (0 if runs_on else choices - 1 - path[t])
    return longest
