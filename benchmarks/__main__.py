"""python -m benchmarks [SUITE...]: run the races of `benchmarks/suites`, by default all."""

import argparse
import os
import pkgutil
import secrets
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks import race, suites

ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")} | {"NPROC": "1"}


def main() -> None:
    known = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(known))
    parser.add_argument("--seed", type=int, default=secrets.randbits(32), help="fresh by default")
    parser.add_argument("--only", default="", help="only the races whose job and size hold this")
    parser.add_argument("--save", type=Path, help="a folder for `benchmarks.report` to read")
    arguments = parser.parse_args()

    # Each suite has a new process, whose libraries read these as they are imported.
    os.environ |= ONE_THREAD | {"JAX_ENABLE_X64": "1"}
    os.environ["XLA_FLAGS"] = (
        os.environ.get("XLA_FLAGS", "") + " --xla_cpu_multi_thread_eigen=false"
    )
    for handicap in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # they hold BLAS to older kernels
        os.environ.pop(handicap, None)
    print(f"seed {arguments.seed}", flush=True)
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for suite in arguments.suites or known:
            pool.submit(race.run_suite, suite, arguments).result()


if __name__ == "__main__":
    main()
