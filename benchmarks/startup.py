"""python -m benchmarks.startup: from `statepath serve` to ready, with an empty and a warm cache."""

import statistics
import tempfile
import time
from pathlib import Path

from tests.support.server import Server


def seconds_to_ready(folder: Path) -> float:
    began = time.perf_counter()
    with Server(folder, cache_dir=folder / "cache") as server:
        server.client.get("/health/ready").raise_for_status()
        return time.perf_counter() - began


def main() -> None:
    runs = []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as folder:
            runs.append([seconds_to_ready(Path(folder)) for _ in range(3)])
    cold = statistics.median(run[0] for run in runs)
    warm = statistics.median(seconds for run in runs for seconds in run[1:])
    print("| kernel cache | ready after | target |\n| --- | --- | --- |")
    print(f"| empty | {cold:.1f} s | 30 s |\n| warm | {warm:.2f} s | 2 s |")


if __name__ == "__main__":
    main()
