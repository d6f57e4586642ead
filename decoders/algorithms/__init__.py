"""The decoders, a file each. Naming one here is all the registration that it needs."""

from decoders.algorithms import viterbi
from decoders.algorithms.base import Algorithm

ALGORITHMS: dict[str, Algorithm] = {
    "viterbi": viterbi.ALGORITHM,
}
