"""python -m benchmarks.growth: what ten times the steps cost on each route, in time and memory."""

import tempfile
import timeit
from pathlib import Path
from typing import Any

import numpy as np
import orjson

import decoders
from benchmarks.memory import forget_peak, resident
from benchmarks.models import random_hmm
from tests.support.server import Server

STEPS = 100_000


def requests(steps: int) -> dict[str, tuple[str, dict[str, Any]]]:
    hmm = random_hmm(np.random.default_rng(0), 8, stay=0.8)
    duration = {"type": "poisson", "rates": [9] * 8, "max": 32}
    chain, segments = hmm.load(), hmm.load(kind="hsmm", duration=duration)
    path, symbols = decoders.sample(chain, steps, seed=0)
    model = {"model": chain.document()}
    one = model | {"observations": symbols}
    fit = {"kind": "hmm", "emission": {"type": "categorical"}}
    return {
        "`/decode`, bare": ("/decode", one | {"include": []}),
        "`/decode`, default response": ("/decode", one),
        "`/decode`, semi-Markov": ("/decode", one | {"model": segments.document()}),
        "`/decode`, marginals": ("/decode", one | {"include": ["marginals", "confidence"]}),
        "`/decode`, 5 best": ("/decode", one | {"include": [], "n_best": 5}),
        "`/decode/batch`": (
            "/decode/batch",
            model | {"sequences": [{"observations": part} for part in symbols.reshape(-1, 50)]},
        ),
        "`/decode/stream`": ("/decode/stream", one),
        "`/sample`": ("/sample", model | {"length": steps}),
        "`/fit`": ("/fit", fit | {"sequences": [{"observations": symbols, "labels": path}]}),
    }


def cost(route: str, request: dict[str, Any], warming: dict[str, Any]) -> tuple[float, int]:
    """On a new server: memory that an earlier request has freed would hide part of the peak."""
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server:

        def post(body: bytes) -> None:
            with server.client.stream("POST", route, content=body) as response:
                for _ in response.raise_for_status().iter_raw():
                    pass

        small, body = (
            orjson.dumps(x, option=orjson.OPT_SERIALIZE_NUMPY) for x in (warming, request)
        )
        post(small)
        before = forget_peak(server.process.pid)
        post(body)
        peak = resident("VmHWM", server.process.pid) - before
        return min(timeit.repeat(lambda: post(body), number=1, repeat=5)), peak


def main() -> None:
    print(f"| route | at {10 * STEPS:,} steps | time grew | memory grew |\n" + "| --- " * 4 + "|")
    warming, short, long = map(requests, (100, STEPS, 10 * STEPS))
    for name, (_, small) in warming.items():
        before, after = cost(*short[name], small), cost(*long[name], small)
        time, memory = np.divide(after, before)
        figures = f"{after[0] * 1e3:,.0f} ms, {after[1] / 1e6:,.0f} MB"
        print(f"| {name} | {figures} | {time:.1f}× | {memory:.1f}× |", flush=True)


if __name__ == "__main__":
    main()
