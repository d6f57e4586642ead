"""The decoders, a file each. Naming one here is all the registration that it needs."""

from decoders.api.algorithms import brute_force, longest_path, posterior, posterior_viterbi, viterbi
from decoders.api.algorithms.base import Algorithm

ALGORITHMS: dict[str, Algorithm] = {
    "viterbi": viterbi.ALGORITHM,
    "posterior": posterior.ALGORITHM,
    "posterior_viterbi": posterior_viterbi.ALGORITHM,
    "longest_path": longest_path.ALGORITHM,
    "longest_path_advanced": longest_path.ADVANCED,
    "brute_force": brute_force.ALGORITHM,
}
