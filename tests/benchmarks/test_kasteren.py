import numpy as np
import pytest

from benchmarks.kasteren import protocol
from benchmarks.kasteren.__main__ import HMM
from benchmarks.kasteren.houses import FEATURES, HOUSES, Day, House, published
from benchmarks.kasteren.protocol import Setting
from tests.support.data import data_path


@pytest.mark.parametrize("name", HOUSES)
def test_the_published_hmm_rows_reproduce(name):
    folder = data_path("kasteren/published.csv").parent
    house = House.read(folder, name)
    for features in FEATURES:
        expected = published(folder)["HMM", name, features]
        assert protocol.run(house, [Setting(HMM, features)]) == pytest.approx(expected, abs=0.1)


def test_a_block_has_no_say_in_the_choice_for_it():
    labels = np.array([0, 0, 1, 1] * 25)
    features = {"blank": np.zeros((100, 1)), "telling": labels[:, None]}
    unreadable = Day(labels, {})
    house = House(["a", "b"], [unreadable, *(Day(labels, features) for _ in range(4))])
    candidates = [Setting(HMM, name) for name in features]
    assert protocol.choose(house, candidates, 0).features == "telling"
    with pytest.raises(KeyError):
        protocol.choose(house, candidates, 1)
