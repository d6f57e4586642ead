"""What the Bernoulli and Poisson families share: one linear term for each feature."""

import numpy as np

from decoders.common.arrays import Floats
from decoders.factors.emission_scores import Block, in_order
from decoders.model.emissions.base import RowScorer
from decoders.model.kernels.affine import affine_scores
from decoders.model.observations.rows import Rows
from decoders.simd.vector import LANES

CELLS_PER_TERM = 3


class AffineScorer(RowScorer):
    """A feature's value x adds slope·x + offset, or `at_zero` if it is 0. Each of them is Q×N."""

    counts = False  # whether each value also adds -ln x!

    def __init__(
        self, rows: Rows, slopes: Floats | float, offsets: Floats | float, at_zero: Floats | float
    ) -> None:
        super().__init__(rows)
        terms = np.stack(np.broadcast_arrays(slopes, offsets, at_zero), axis=-1)
        self.terms = np.ascontiguousarray(terms)
        self.operations = 8 + 2 * rows.axis.size

    def score(self, data: Floats) -> Block:
        states = len(self.terms)
        tile, out = np.empty(LANES * (data.shape[1] + states + 1)), np.empty((len(data), states))
        affine_scores(data, self.terms, self.counts, tile, out)
        return in_order(out)
