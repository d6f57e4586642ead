"""python -m benchmarks.memory: a bare path through 100 million cells, beside hmmlearn.

Each contestant runs in a process of its own. The figure is how far the call raises the peak of
resident memory (Linux), so the input and the imports are not in it.
"""

import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import decoders
from benchmarks.models import SYMBOLS, random_hmm
from benchmarks.peers import hmmlearn_estimator

CELLS = 10**8


def resident(field: str, process: int | str = "self") -> int:
    status = Path(f"/proc/{process}/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) * 1024


def forget_peak(process: int | str = "self") -> int:
    """Bring the process's peak down to its resident memory, and return that."""
    Path(f"/proc/{process}/clear_refs").write_text("5")
    return resident("VmRSS", process)


def peak(contestant: str, states: int) -> tuple[int, float]:
    random = np.random.default_rng(states)
    hmm, symbols = random_hmm(random, states), random.integers(SYMBOLS, size=CELLS // states)
    model, estimator = hmm.load(), hmmlearn_estimator(hmm)
    call = {
        "statepath": lambda steps: decoders.decode(model, steps, include=[]).score,
        "hmmlearn": lambda steps: estimator.decode(steps[:, None])[0],
    }[contestant]
    call(symbols[:10])
    before = forget_peak()
    score = call(symbols)
    return resident("VmHWM") - before, score


def main() -> None:
    print("| Q | statepath, MB | hmmlearn, MB | share |\n| --- | --- | --- | --- |")
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for states in (2, 4, 16, 64, 256):
            (ours, score), (theirs, expected) = (
                pool.submit(peak, name, states).result() for name in ("statepath", "hmmlearn")
            )
            assert np.isclose(score, expected, rtol=1e-9), "the scores disagree"
            print(f"| {states} | {ours / 1e6:,.0f} | {theirs / 1e6:,.0f} | {ours / theirs:.0%} |")


if __name__ == "__main__":
    main()
