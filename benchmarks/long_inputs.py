"""python -m benchmarks.long_inputs: an hour's alignment, and candidates at two sizes.

Each job runs once in the library and once on a new server. Memory is how far the call raises the
peak of resident memory (Linux); over HTTP, that includes the parsed request.
"""

import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import orjson

import decoders
from benchmarks.memory import forget_peak, resident
from benchmarks.models import SPEECH, speech, tracks
from decoders.common.arrays import pack
from tests.support.server import Server

Request = dict[str, Any]


def recording(frames: int, **options: Any) -> Request:
    scores, text = speech(np.random.default_rng(0), frames, frames * 55 // 180)
    given = {"observations": pack(scores), "transcript": text, "blank": "<pad>"}
    return {"model": SPEECH, **given, **options}


def track(steps: int) -> Request:
    model, scores, moves = tracks(np.random.default_rng(0), steps, 100_000)
    return {"model": model, "observations": scores, "step_transitions": moves, "include": []}


JOBS: dict[str, tuple[Callable[[int], Request], int, dict[str, str]]] = {
    "Alignment, 180,000 frames, 55,000 letters": (recording, 180_000, {}),
    "The same, with `confidence`": (
        partial(recording, include=["segments", "confidence"]),
        180_000,
        {},
    ),
    "Candidates, 10,000 steps, a million arcs": (track, 10_000, {}),
    "Candidates, 100,000 steps, ten million arcs": (
        track,
        100_000,
        {"max_body_bytes": "256MiB", "memory_bytes": "8GiB"},
    ),
}


def measured(call: Callable[[], float], process: int | str = "self") -> tuple[float, str]:
    before, began = forget_peak(process), time.perf_counter()
    score = call()
    seconds, peak = time.perf_counter() - began, resident("VmHWM", process) - before
    return score, f"{seconds:.2f} s, {peak / 1e6:,.0f} MB"


def row(job: str) -> str:
    make, size, settings = JOBS[job]
    warming, request = make(100), make(size)
    bodies = [orjson.dumps(one, option=orjson.OPT_SERIALIZE_NUMPY) for one in (warming, request)]
    model = decoders.load(request["model"])
    decoders.decode(**warming | {"model": model})
    score, in_library = measured(lambda: decoders.decode(**request | {"model": model}).score)
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder), **settings) as server:

        def post(body: bytes) -> float:
            response = server.client.post("/decode", content=body, timeout=300)
            assert response.is_success, response.text
            return float(orjson.loads(response.content)["score"])

        post(bodies[0])
        served, over_http = measured(lambda: post(bodies[1]), server.process.pid)
    assert served == score, "the scores disagree"
    raised = ", ".join(f"`STATEPATH_{name.upper()}`" for name in settings)
    return f"| {job} | {in_library} | {over_http} | {len(bodies[1]) / 1e6:,.0f} MB | {raised} |"


def main() -> None:
    print("| job | library | HTTP | body | limits raised |\n" + "| --- " * 5 + "|")
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for job in JOBS:
            print(pool.submit(row, job).result(), flush=True)


if __name__ == "__main__":
    main()
