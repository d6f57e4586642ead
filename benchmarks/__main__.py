"""python -m benchmarks [SUITE...]: run the races of `benchmarks/suites`, by default all."""

import argparse
import dataclasses
import importlib
import json
import os
import pkgutil
import secrets
from pathlib import Path

# Each library gets one thread. These are read when it is first imported.
for name in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
    os.environ[f"{name}_NUM_THREADS"] = "1"
os.environ["JAX_ENABLE_X64"] = "1"
os.environ["NPROC"] = "1"
os.environ["XLA_FLAGS"] = os.environ.get("XLA_FLAGS", "") + " --xla_cpu_multi_thread_eigen=false"
# A BLAS that is held to older kernels would handicap the peers.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)


def main() -> None:
    import numpy as np

    from benchmarks import race, suites

    known = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(known))
    parser.add_argument("--seed", type=int, default=secrets.randbits(32), help="fresh by default")
    parser.add_argument("--only", default="", help="only the races whose job and size hold this")
    parser.add_argument("--save", type=Path, help="a folder for `benchmarks.report` to read")
    arguments = parser.parse_args()

    print(f"seed {arguments.seed}")
    for suite in arguments.suites or known:
        races = importlib.import_module(f"benchmarks.suites.{suite}").races
        outcomes = []
        for one in races(np.random.default_rng(arguments.seed)):
            if arguments.only in f"{one.job}, {one.size}":
                outcomes.append(outcome := race.run(one))
                times = ", ".join(f"{who} {ns:,.1f}" for who, ns in outcome.nanoseconds.items())
                verdict = f"{outcome.ratio:.1f}× (target {one.target})" if outcome.ratio else ""
                print(f"{one.job}, {one.size}: {verdict} [ns per {one.unit}: {times}]", flush=True)
        if arguments.save:
            arguments.save.mkdir(parents=True, exist_ok=True)
            rows = [dataclasses.asdict(outcome) for outcome in outcomes]
            (arguments.save / f"{suite}.json").write_text(json.dumps(rows, indent=1))


if __name__ == "__main__":
    main()
