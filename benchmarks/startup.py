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
    with tempfile.TemporaryDirectory() as folder:
        cold, *warm = (seconds_to_ready(Path(folder)) for _ in range(6))
    print("| kernel cache | ready after | target |\n| --- | --- | --- |")
    print(f"| empty | {cold:.1f} s | 30 s |\n| warm | {statistics.median(warm):.2f} s | 2 s |")


if __name__ == "__main__":
    main()
