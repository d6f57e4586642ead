"""What the sum-product kernel is given, and what it gives back."""

from typing import NamedTuple

import numpy as np

from decoders.inference.strips import Strips
from decoders.simd.jit import Floats1, Floats2, Ints1, OutFloats1, OutFloats2

# The columns of `outcomes`, which has a row for each sequence. Its log-likelihood is PEAKS + LEVEL.
PEAKS = 0  # the sum of what was taken out of obs beforehand
LEVEL = 1  # the log of the total, less the logs of all scales
TOTAL = 2  # the sum over j of leave[T-1][j] · end[j]
LEAST = 3  # the least of every enter past step 0, every step's largest mass, and the total
FRESH = np.array([[0.0, 0.0, 0.0, 1.0]])


class Course(NamedTuple):
    """The factors in one form, for one direction."""

    start: Floats1
    end: Floats1
    strips: Strips
    lengths: Floats1  # [table][panel][length - 1][lane]
    longest: int  # D; 0 for a chain
    logs: bool
    backward: bool
    dense: bool  # whether every state is a source of every panel
    narrow: bool  # whether it is a dense scaled chain that fits one panel


class Scores(NamedTuple):
    """Step `first + t` has obs `table[rows[t]]`, from which `peaks[rows[t]]` was taken out."""

    table: Floats2
    rows: Ints1
    peaks: Floats1  # empty in log space
    first: int


class Tables(NamedTuple):
    """What a pass records, each T×Q. Those that are empty are left out."""

    enters: OutFloats2
    leaves: OutFloats2
    running: OutFloats2  # as `leaves`, with the last segment taken as still running


class Credit(NamedTuple):
    """Where a backward pass meets the forward one, and puts the probabilities that result."""

    forward: Floats2  # its `leaves`; if semi-Markov, its `enters`
    shares: OutFloats2  # the marginals; if semi-Markov, sums in the form, in rows of whole panels
    counts: OutFloats1  # of lengths, laid out as `Course.lengths`; or empty
