"""python -m benchmarks.file_memory: the peak memory of `statepath decode` on long files.

The figure is how far a process's peak lies above that of the same command on 100 steps. The exit
status is 1 if a target is missed.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.command_line import measure, shown, write_file, write_models

BASE_BYTES, FILE_SIZES = 4, 2  # the targets: for each base of FASTA, and for a table

# Each job's options, the kind of file that it reads, and its steps.
JOBS = {
    "table": ("gaussian.json", "csv", 2 * 10**6),
    "table, with confidence": ("gaussian.json --include confidence", "csv", 2 * 10**6),
    "table of only two numbers": ("gaussian.json", "narrow", 4 * 10**6),
    "table of 20-row sequences": ("gaussian.json --sequence group", "csv", 2 * 10**6),
    "table, 40 more columns": ("gaussian.json", "wide", 10**6),
    "FASTA": ("categorical.json", "fa", 25 * 10**6),
    "FASTA, with confidence": ("categorical.json --include confidence", "fa", 25 * 10**6),
}


def run(folder: Path, job: str, scale: float) -> bool:
    options, kind, steps = JOBS[job]
    names = [write_file(folder, kind, size) for size in (100, 100, int(steps * scale))]
    _, least, large = (measure(folder, "-m", "app", "decode", *options.split(), x) for x in names)
    extra, size = (large.megabytes - least.megabytes) * 2**20, (folder / names[-1]).stat().st_size
    each = extra / (steps * scale)
    print(
        f"- {job}, {steps * scale:,.0f} steps in {size / 2**20:,.0f} MB: {shown(large)}; beyond "
        f"start-up {each:.1f} bytes a step, {extra / size:.2f}× the file",
        flush=True,
    )
    return each <= BASE_BYTES if kind == "fa" else extra <= FILE_SIZES * size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="only the jobs whose name holds this")
    parser.add_argument("--scale", type=float, default=1, help="of the files; 10 is a chromosome")
    arguments = parser.parse_args()
    with TemporaryDirectory() as name:
        write_models(folder := Path(name))
        met = [run(folder, job, arguments.scale) for job in JOBS if arguments.only in job]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
