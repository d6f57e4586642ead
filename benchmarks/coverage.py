"""How often a parameter lies within 1.96 standard errors of its estimate, which should be 95%.

python -m benchmarks.coverage [SERIES]
"""

import sys
from typing import Any

import numpy as np

import decoders

STEPS = 1000
TRANSITIONS = [[0.9, 0.1], [0.2, 0.8]]
EMISSIONS: dict[str, dict[str, Any]] = {
    "gaussian": {"means": [[0], [2.5]], "variances": [[1], [1.5]]},
    "poisson": {"rates": [[2], [7]]},
    "categorical": {"probabilities": [[0.6, 0.3, 0.05, 0.05], [0.05, 0.1, 0.35, 0.5]]},
}


def covered(family: str, seed: int) -> list[bool]:
    """For one simulated series, whether each interval holds the true value."""
    fields = EMISSIONS[family]
    truth = {"kind": "hmm", "transitions": TRANSITIONS, "emission": {"type": family, **fields}}
    fit = decoders.fit(
        kind="hmm",
        emission={"type": family},
        n_states=2,
        standard_errors=True,
        sequences=[
            {"observations": decoders.sample(decoders.load(truth), STEPS, seed=seed).observations}
        ],
    )

    def flat(document: Any) -> Any:
        (_, up), (down, _) = document["transitions"]
        tables = [np.ravel(document["emission"][name]) for name in fields]
        return np.concatenate([[up, down], *tables]).astype(float)

    misses = np.abs(flat(fit.model.document()) - flat(truth))
    return list(misses <= 1.96 * flat(fit.report.standard_errors))


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 200
    for name in EMISSIONS:
        print(f"{name}: {np.mean([covered(name, seed) for seed in range(count)]):.1%}", flush=True)
