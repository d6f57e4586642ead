"""The service under load: `python -m benchmarks.load [beside overload workers]`.

beside    the latency of small requests while long decodes run, parsing and encoding included
overload  what ten times as many clients as there are places get, and the memory meanwhile
workers   requests a second from two workers, over one
"""

import argparse
import multiprocessing
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil

from benchmarks.models import SYMBOLS
from benchmarks.traffic import Connection, post, random_document, saturate
from decoders.common.arrays import pack
from tests.support.server import serving

rng = np.random.default_rng()
NAMES = [f"symbol{n}" for n in range(SYMBOLS)]
INTERVAL = 0.005  # Seconds between small requests.


@contextmanager
def service(**settings):
    plain = random_document(16, rng)
    models = {
        "plain": plain,
        "wide": random_document(64, rng),
        "named": plain | {"states": NAMES[:16], "emission": plain["emission"] | {"symbols": NAMES}},
        "logits": {"kind": "crf", "initial": [0] * 16, "emission": {"type": "log_scores"}},
    }
    with tempfile.TemporaryDirectory() as folder, serving(Path(folder), **settings) as server:
        for name, model in models.items():
            server.client.put(f"/models/{name}", json=model).raise_for_status()
        yield server


def symbols(steps):
    return rng.integers(SYMBOLS, size=steps, dtype=np.uint8)


def decode(model_id, observations, **options):
    return post("/decode", {"model_id": model_id, "observations": observations, **options})


def batch(count):
    sequences = [{"observations": row} for row in symbols((count, 20)).tolist()]
    return post("/decode/batch", {"model_id": "plain", "sequences": sequences, "include": []})


LONG = {
    "10 million steps, packed": lambda: decode("plain", pack(symbols(10**7)), include=[]),
    "10 million steps, JSON": lambda: decode("plain", symbols(10**7).tolist(), include=[]),
    "a million steps, all tables": lambda: decode("plain", symbols(10**6).tolist()),
    "5 million names": lambda: decode("named", [NAMES[n] for n in symbols(5 * 10**6)], include=[]),
    "100 MB of logits": lambda: decode("logits", rng.normal(size=(300_000, 16)).tolist()),
    "a batch of 50,000": lambda: batch(50_000),
}


def keep_decoding(port, name, seconds, begun):
    request = LONG[name]()
    begun.set()
    return saturate(port, request, seconds, connections=1)


def beside(seconds):
    """Small requests are due on a timetable, so a stall counts against each one that it delays."""
    small = decode("plain", symbols(50).tolist())
    with service() as server, multiprocessing.Manager() as manager, ProcessPoolExecutor(1) as other:
        for name in LONG:
            begun = manager.Event()
            long = other.submit(keep_decoding, server.port, name, seconds, begun)
            begun.wait()
            latencies, due = [], time.perf_counter()
            with Connection(server.port) as connection:
                while not long.done():
                    time.sleep(max(due - time.perf_counter(), 0))
                    assert connection.exchange(small)[0] == 200
                    latencies.append(1000 * (time.perf_counter() - due))
                    due += INTERVAL
            p50, p99, worst = np.percentile(latencies, [50, 99, 100])
            print(
                f"- Small requests beside {name} ({1 / long.result():.1f} s each): "
                f"median {p50:.1f} ms, p99 {p99:.1f} ms, worst {worst:.0f} ms"
            )


def overload(seconds, threads=2, queue=8):
    request = decode("wide", symbols(200_000).tolist())

    def insist(port, until):
        statuses = Counter()
        with Connection(port) as connection:
            while time.perf_counter() < until:
                statuses[connection.exchange(request)[0]] += 1
                time.sleep(0.1)
        return statuses

    clients = 10 * (threads + queue)
    with service(threads=threads, max_queue=queue) as server, ThreadPoolExecutor(clients) as pool:
        process, until = psutil.Process(server.process.pid), time.perf_counter() + 15 * seconds
        running = [pool.submit(insist, server.port, until) for _ in range(clients)]
        resident = []
        while time.perf_counter() < until:
            resident.append(process.memory_info().rss / 2**20)
            time.sleep(0.02)
        statuses = sum((client.result() for client in running), Counter())
    answers = " and ".join(f"{count:,} got {status}" for status, count in sorted(statuses.items()))
    peaks = ", ".join(f"{part.max():.0f}" for part in np.array_split(resident, 4))
    print(f"- {clients} clients, ten for each place: {answers}; peak MiB by quarter: {peaks}")
    assert statuses.keys() <= {200, 503}


def workers(seconds):
    """The requests are heavy enough for the client to need little of a core."""
    request = decode("wide", symbols(2_000).tolist(), include=[])
    rates = []
    for count in (1, 2):
        with service(workers=count) as server:
            while server.logs().count("startup complete") < count:
                time.sleep(0.1)
            rates.append(max(saturate(server.port, request, seconds / 3, 32) for _ in range(3)))
    one, two = rates
    print(f"- One worker serves {one:,.0f} requests a second, and two {two:,.0f}: {two / one:.2f}×")


def main():
    parts = {part.__name__: part for part in (beside, overload, workers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--seconds", type=float, default=4.0, help="of each measurement")
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        parts[name](arguments.seconds)


if __name__ == "__main__":
    main()
