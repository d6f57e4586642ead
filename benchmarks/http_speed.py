"""Requests a second beside hmmlearn behind FastAPI: `python -m benchmarks.http_speed`.

Each server is one worker, held to one core, and they take turns. Ours runs as it does by default,
with its log and metrics on. Where the arrays are packed, they are for the peer too.
"""

import argparse
import json
import math
import os
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from benchmarks.models import SYMBOLS
from benchmarks.traffic import Connection, post, random_document, saturate
from decoders.common.arrays import is_packed, pack, unpack
from tests.support.server import Server

N_STATES = 16


class Peer(Server):
    command = (sys.executable, "-m", "benchmarks.http_peer")


class Job(NamedTuple):
    name: str
    steps: int
    options: dict
    target: int


JOBS = [
    Job("T = 50, our default response", 50, {}, 2),
    Job("T = 1,000, bare", 1_000, {"include": []}, 3),
    Job("T = 100,000, bare", 100_000, {"include": []}, 4),
    Job("T = 100,000, packed", 100_000, {"include": [], "arrays": "packed"}, 8),
]


def requests(job, rng):
    """Ours and the peer's."""
    symbols = rng.integers(SYMBOLS, size=job.steps, dtype=np.uint8)
    packs = "arrays" in job.options
    body = {"model_id": "m", "observations": pack(symbols) if packs else symbols.tolist()}
    return post("/decode", body | job.options), post("/decode-packed" if packs else "/decode", body)


def answer(server, request):
    with Connection(server.port) as connection:
        document = json.loads(connection.exchange(request)[1])
    path = document["path"]
    return np.array(unpack(path) if is_packed(path) else path), document["score"]


def check_agreement(servers, pair):
    (path, score), (peer_path, peer_score) = map(answer, servers, pair)
    assert math.isclose(score, peer_score, rel_tol=1e-9)
    assert np.mean(path == peer_path) > 0.97  # Paths of equal score differ in a few steps.


def measure(seconds=1.0, turns=5):
    """Yield each job with the best rates of ours and the peer's."""
    rng = np.random.default_rng()
    model = random_document(N_STATES, rng)
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder)) as ours,
        Peer(Path(folder)) as peer,
    ):
        servers = (ours, peer)
        for server in servers:
            for thread in psutil.Process(server.process.pid).threads():
                os.sched_setaffinity(thread.id, {max(os.sched_getaffinity(0))})
            server.client.put("/models/m", json=model).raise_for_status()
        for job in JOBS:
            pair = requests(job, rng)
            check_agreement(servers, pair)
            rates = [
                [saturate(s.port, r, seconds) for s, r in zip(servers, pair, strict=True)]
                for _ in range(turns)
            ]
            yield job, *np.max(rates, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=1.0, help="of each turn")
    parser.add_argument("--turns", type=int, default=5)
    print(f"| Q = {N_STATES} | ours, a second | hmmlearn | ratio | target |\n" + "| --- " * 5 + "|")
    for job, ours, peer in measure(**vars(parser.parse_args())):
        print(f"| {job.name} | {ours:,.0f} | {peer:,.0f} | {ours / peer:.1f}× | {job.target}× |")


if __name__ == "__main__":
    main()
