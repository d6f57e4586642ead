import numpy as np
import pytest

from decoders.factors.emission_scores import IN_ORDER
from decoders.inference.stretches import into_lanes, stretch_length
from decoders.simd.vector import LANES


@pytest.mark.parametrize("width", [1, 2, 3, 8, 11])
@pytest.mark.parametrize("steps", [1, 8 * LANES, 1001])
def test_lane_k_of_row_t_holds_step_t_of_stretch_k(steps, width):
    random, length = np.random.default_rng(steps), stretch_length(steps)
    table, rows = random.random((steps, width)), random.integers(steps, size=steps)
    for order, expected in ((IN_ORDER, table), (rows, table[rows])):
        lanes = into_lanes(table, order, np.arange(LANES) * length, length)
        np.testing.assert_array_equal(lanes.transpose(2, 0, 1).reshape(-1, width)[:steps], expected)
