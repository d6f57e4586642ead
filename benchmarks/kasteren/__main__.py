"""python -m benchmarks.kasteren FOLDER [TABLE...]: our figures beside the published ones.

FOLDER holds houses.json, published.csv and each houseX_60s.csv. The exit status is 1 if an HMM row
is more than 0.1 from the published one.
"""

import argparse
from collections.abc import Iterable
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.kasteren.houses import FEATURES, HOUSES, House, published
from benchmarks.kasteren.protocol import Learner, Setting, run
from decoders.common.threads import spread

# The pseudocount and the penalty (σ = 1) are the published ones.
HMM = Learner("hmm", {"pseudocount": 0.01})
CRF = Learner("crf", {"l2": 0.5})
SEMI_CRF = Learner("semi_crf", {"l2": 0.5})
HSMM = Learner("hsmm")
GAMMAS = [Learner("hsmm", {"duration": {"type": "gamma"}, "pseudocount": n}) for n in (0.01, 0.3)]
ALGORITHMS = ("viterbi", "posterior")


class Table(NamedTuple):
    """One model in the nine cells."""

    rival: str  # the published model
    learners: list[Learner]
    algorithms: tuple[str, ...] = ("viterbi",)
    weights: tuple[float, ...] = (1,)


TABLES = {
    "hmm": Table("HMM", [HMM]),
    "hsmm": Table("HSMM", [HSMM]),
    "hsmm-chosen": Table("HSMM", [HSMM, *GAMMAS], ALGORITHMS),
    "hsmm-weighted": Table("HSMM", [HSMM, *GAMMAS], ALGORITHMS, (1, 0.7, 0.5)),
    "crf": Table("CRF", [CRF]),
    "semi_crf": Table("CRF", [SEMI_CRF]),
}

# The open contest: one result for each house, from any of these features.
SENSORS = ["change", "change+last", "raw+change+last"]
CONTESTS = {"best": SENSORS, "best-with-hour": [f"{features}+hour" for features in SENSORS]}


def settings(*choices: Iterable) -> list[Setting]:
    return [Setting(*each) for each in product(*choices)]


def show(heading: list[str], rows: Iterable[tuple]) -> None:
    for row in (heading, ["---"] * len(heading), *rows):
        cells = (cell if isinstance(cell, str) else f"{cell:.2f}" for cell in row)
        print("|", " | ".join(cells), "|")
    print(flush=True)


def nine_cells(name: str, houses: dict[str, House], theirs: dict, threads: int | None) -> float:
    """Print a table, and return its largest distance from the published one."""
    table, cells = TABLES[name], list(product(HOUSES, FEATURES))
    choices = table.algorithms, table.weights
    jobs = [(houses[h], settings(table.learners, [f], *choices)) for h, f in cells]
    ours = np.array(spread(lambda job: run(*job), jobs, threads))
    rival = np.array([theirs[table.rival, *cell] for cell in cells])
    figures = np.stack([ours, rival], axis=2).reshape(-1, 4)
    rows = [(", ".join(cell), *row) for cell, row in zip(cells, figures, strict=True)]
    beside = f"published {table.rival}"
    show([name, "F", beside, "accuracy", beside], [*rows, ("mean", *figures.mean(axis=0))])
    return np.abs(ours - rival).max()


def contest(name: str, houses: dict[str, House], theirs: dict, threads: int | None) -> None:
    candidates = settings([HSMM, CRF], CONTESTS[name], ALGORITHMS)
    ours = spread(lambda house: run(house, candidates), list(houses.values()), threads)
    best = [max(figures for key, figures in theirs.items() if key[1] == house) for house in houses]
    rows = [(h, a[0], b[0], a[1], b[1]) for h, a, b in zip(houses, ours, best, strict=True)]
    show([name, "F", "best published", "accuracy", "its accuracy"], rows)


def main() -> None:
    known = [*TABLES, *CONTESTS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"of {', '.join(known)}")
    parser.add_argument("--threads", type=int, help="by default, one for each core")
    arguments = parser.parse_args()
    if not set(arguments.tables) <= set(known):
        parser.error(f"the tables are {', '.join(known)}")
    houses = {name: House.read(arguments.folder, name) for name in HOUSES}
    given = houses, published(arguments.folder), arguments.threads
    for name in arguments.tables or known:
        if name in CONTESTS:
            contest(name, *given)
        elif nine_cells(name, *given) > 0.1 and name == "hmm":
            raise SystemExit("The HMM rows do not reproduce.")


if __name__ == "__main__":
    main()
