"""python -m benchmarks.command_line: whole `statepath` processes, on small files and on big ones.

It shows start-up beside a script that imports hmmlearn, and how time and memory grow when a file
gets ten times as long. The exit status is 1 if a target is missed.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import polars as pl

MOST_GROWTH = 12
BLOCK = 10_000  # Files are written in pieces, since a child's peak memory starts from ours.

HMMLEARN = """
import json, sys
import numpy as np
from hmmlearn.hmm import GaussianHMM

document = json.load(open("gaussian.json"))
model = GaussianHMM(2)
model.startprob_, model.transmat_ = np.full(2, 0.5), np.array(document["transitions"])
model.means_, model.covars_ = (np.array(document["emission"][x]) for x in ("means", "variances"))
rows = np.loadtxt(sys.argv[1], delimiter=",", skiprows=1, usecols=(1, 2))
np.savetxt(sys.stdout, model.predict(rows), "%d")
"""

CHAIN = {"kind": "hmm", "transitions": [[0.999, 0.001], [0.001, 0.999]]}
EMISSIONS = {
    "gaussian": {"features": ["x", "y"], "means": [[0, 0], [1, 1]], "variances": [[1, 1], [1, 1]]},
    "categorical": {
        "symbols": list("ACGT"),
        "probabilities": [[0.3, 0.2, 0.2, 0.3], [0.2, 0.3, 0.3, 0.2]],
    },
}

# Each job's command, the kind of file that it reads, and the steps of the larger file.
JOBS = {
    "decode numbers": ("decode gaussian.json", "csv", 10**6),
    "decode with confidence": ("decode gaussian.json --include confidence", "csv", 10**6),
    "decode symbols": ("decode categorical.json --columns base", "csv", 10**6),
    "decode 20-row sequences": ("decode gaussian.json --sequence group", "csv", 10**6),
    "decode FASTA": ("decode categorical.json", "fa", 10**7),
    "fit by counting": ("fit --emission gaussian --columns x,y --labels truth", "csv", 10**6),
    "evaluate": ("evaluate --model gaussian.json --labels truth", "csv", 10**6),
    "events": ("events --seconds 1", "log", 10**6),
}


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def write_models(folder: Path) -> None:
    for family, parameters in EMISSIONS.items():
        document = CHAIN | {"emission": {"type": family, **parameters}}
        (folder / f"{family}.json").write_text(json.dumps(document))


def write_file(folder: Path, kind: str, steps: int) -> str:
    random, name = np.random.default_rng(steps), f"{steps}.{kind}"
    if (folder / name).exists():
        return name
    with (folder / name).open("wb") as file:
        file.write(b">sampled\n" * (kind == "fa"))
        for first in range(0, steps, BLOCK):
            step = np.arange(first, min(first + BLOCK, steps))
            state = step // 2000 % 2
            codes = 6 * state + random.integers(6, size=len(step))
            if kind == "fa":
                letters = np.frombuffer(b"AATTCGCCGGAT", np.uint8)[codes].tobytes()
                file.write(re.sub(b"(.{80})", b"\\1\n", letters))
                continue
            base = pl.Series(list("AATTCGCCGGAT")).gather(codes)
            x, y = random.normal(state, size=(2, len(step)))
            columns = {"time": np.datetime64("2024-01-01", "ms") + 1000 * step}
            if kind == "narrow":
                columns = {"x": x, "y": y}
            elif kind == "wide":
                columns |= {"x": x, "y": y} | {f"note {i}": codes for i in range(40)}
            elif kind == "csv":
                columns |= {"x": x, "y": y, "base": base, "group": step // 20, "truth": state}
            else:
                columns |= {"sensor": base, "state": np.where(x > 0.5, "ON", "OFF")}
            pl.DataFrame(columns).write_csv(
                file, include_header=not first, float_precision=4, datetime_format="%F %T"
            )
    return name


def measure(folder: Path, *arguments: str) -> Usage:
    """One Python process, whose output goes to the file `out`. It may keep its bytecode."""
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    if environment.pop("PYTHONDONTWRITEBYTECODE", None):
        environment.setdefault("PYTHONPYCACHEPREFIX", str(folder / "bytecode"))
    with (folder / "out").open("wb") as out, (folder / "err").open("wb") as err:
        began = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *arguments], cwd=folder, env=environment, stdout=out, stderr=err
        )
        _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        raise SystemExit((folder / "err").read_text())
    cpu = usage.ru_utime + usage.ru_stime
    return Usage(time.perf_counter() - began, cpu, usage.ru_maxrss / 1024)


def best(usages: list[Usage]) -> Usage:
    return Usage(*map(min, zip(*usages, strict=True)))


def start_up(folder: Path, rounds: int) -> bool:
    """The two take turns. The first round, which warms their caches, compares their paths."""
    name = write_file(folder, "csv", 100)
    commands = ("-m", "app", "decode", "gaussian.json", name), ("-c", HMMLEARN, name)
    paths = []
    for command, header in zip(commands, (True, False), strict=True):
        measure(folder, *command)
        paths.append(
            pl.read_csv(folder / "out", has_header=header, columns=[6 * header]).to_numpy()
        )
    if not np.array_equal(*paths):
        raise SystemExit("statepath and hmmlearn disagree.")
    turns = [[measure(folder, *command) for command in commands] for _ in range(rounds)]
    ours, theirs = map(best, map(list, zip(*turns, strict=True)))
    print(
        f"- start-up, 100 rows: statepath {shown(ours)}; hmmlearn script {shown(theirs)}",
        flush=True,
    )
    return ours.seconds <= theirs.seconds


def growth(folder: Path, job: str, scale: float, rounds: int) -> bool:
    command, kind, steps = JOBS[job]
    sizes = 100, int(steps * scale / 10), int(steps * scale)
    least, small, large = (
        best([measure(folder, "-m", "app", *command.split(), name) for _ in range(rounds)])
        for name in (write_file(folder, kind, size) for size in sizes)
    )
    each = (large.cpu_seconds - least.cpu_seconds) / sizes[2] * 1e9
    slower, bigger = large.seconds / small.seconds, large.megabytes / small.megabytes
    print(
        f"- {job}, {sizes[2]:,} steps: {shown(large)}; {each:,.0f} ns a step beyond start-up; "
        f"{slower:.1f}× the time and {bigger:.1f}× the memory of a tenth",
        flush=True,
    )
    return max(slower, bigger) <= MOST_GROWTH


def shown(usage: Usage) -> str:
    return f"{usage.seconds:.2f} s ({usage.cpu_seconds:.2f} s of CPU), {usage.megabytes:,.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="only the jobs whose name holds this")
    parser.add_argument("--scale", type=float, default=1, help="of the big files")
    parser.add_argument("--rounds", type=int, default=3, help="the best of so many counts")
    arguments = parser.parse_args()
    with TemporaryDirectory() as name:
        write_models(folder := Path(name))
        met = [start_up(folder, arguments.rounds)] if arguments.only in "start-up" else []
        met += [
            growth(folder, job, arguments.scale, arguments.rounds)
            for job in JOBS
            if arguments.only in job
        ]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
