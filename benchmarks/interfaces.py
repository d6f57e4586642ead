"""Every emission family with every `include`, through each interface.

    python -m benchmarks.interfaces [--families gaussian gamma] [--include none] [--states 2]

Each job runs in the library on arrays, over HTTP with packed arrays and with lists, and on the
command line from a CSV file. The command runs in this process, so its start-up is left out;
`benchmarks.command_line` times that. The tables give the median and the worst job of each row.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
import typer

import decoders
from app.cli import cli
from app.files.sources.answers import STEP_PARTS
from benchmarks.traffic import Connection, post
from decoders.api.answers import ANSWERS
from decoders.common.arrays import pack
from decoders.model.families import FAMILIES
from tests.support.server import serving
from tests.support.tables import random_part

INTERFACES = ["library", "packed", "lists", "command"]
KINDS = [*FAMILIES, "covariates"]


def emission_of(family, states, random):
    """Two features, where the family leaves the choice."""
    match family:
        case "log_scores" | "probabilities":
            return {"type": family}
        case "linear":
            return {"type": family, "weights": random.normal(size=(states, 2))}
        case "gaussian_mixture":
            means = random.normal(0, 3, (states, 2, 2))
            weights, variances = np.full((states, 2), 0.5), np.ones_like(means)
            return {"type": family, "weights": weights, "means": means, "variances": variances}
        case "categorical":
            return {"type": family, "probabilities": random.dirichlet([1] * 4, states)}
        case "covariates":
            return random_part("gaussian", ["x"], states, random, ["x[-1]"])
        case "independent":
            columns = {"gamma": "x", "von_mises": "y"}
            parts = [random_part(one, [name], states, random) for one, name in columns.items()]
            return {"type": family, "parts": parts}
    return random_part(family, ["x", "y"], states, random)


def job_of(family, states, steps, random):
    """A model's document, and observations as an array or by column."""
    transitions = 0.9 * np.eye(states) + 0.1 * random.dirichlet([1] * states, states)
    names = [f"B-{state}" for state in range(states)]  # so that there are entities to ask for
    document = {"kind": "hmm", "states": names, "transitions": transitions}
    document["emission"] = emission_of(family, states, random)
    if family == "linear":
        return document | {"kind": "crf"}, random.normal(size=(steps, 2))
    if family in ("log_scores", "probabilities"):
        chances = random.dirichlet([1] * states, steps)
        return document, np.log(chances) if family == "log_scores" else chances
    totals = {"total": np.full(steps, 20)} if family == "multinomial" else None
    return document, decoders.sample(decoders.load(document), steps, columns=totals).observations


def written(observations, form):
    if isinstance(observations, dict):
        return {name: written(value, form) for name, value in observations.items()}
    return form(np.asarray(observations))


def as_table(observations, model):
    if isinstance(observations, dict):
        return pl.DataFrame(observations["columns"])
    names = model.emission.features
    return pl.DataFrame(np.asarray(observations), list(names) if names else None, orient="row")


def quickest(run, repeats):
    """In milliseconds."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        run()
        times.append(time.perf_counter() - began)
    return 1000 * min(times)


class Interfaces:
    def __init__(self, folder, server, connection):
        self.folder, self.server, self.connection = folder, server, connection
        self.command = typer.main.get_command(cli)

    def prepare(self, document, observations):
        self.observations, self.models = observations, {}
        for name, more in {"plain": {}, "tagged": {"tag_scheme": "bio"}}.items():
            self.models[name] = model = decoders.load(document | more)
            model.save(self.folder / f"{name}.json")
        self.ids = {
            name: self.server.client.post("/models", content=model.json).json()["id"]
            for name, model in self.models.items()
        }
        as_table(observations, model).write_csv(self.folder / "data.csv")
        self.texts = {
            arrays: json.dumps(written(observations, form)).encode()
            for arrays, form in {"packed": pack, "json": np.ndarray.tolist}.items()
        }

    def runs(self, include):
        """A function for each of `INTERFACES`."""
        name = "tagged" if "entities" in include else "plain"
        words = ["decode", self.folder / f"{name}.json", self.folder / "data.csv"]
        words += ["--output", self.folder / "answer", *(f"--include={part}" for part in include)]
        words += [] if set(include) <= set(STEP_PARTS) else ["--to=json"]
        return [
            lambda: decoders.decode(self.models[name], self.observations, include=include),
            self.sender({"model_id": self.ids[name], "include": include, "arrays": "packed"}),
            self.sender({"model_id": self.ids[name], "include": include, "arrays": "json"}),
            lambda: self.command(list(map(str, words)), standalone_mode=False),
        ]

    def sender(self, fields):
        opening = json.dumps(fields)[:-1].encode()
        request = post(
            "/decode", b'%s,"observations":%s}' % (opening, self.texts[fields["arrays"]])
        )

        def send():
            status, body = self.connection.exchange(request)
            assert status == 200, body

        return send


def measure(families, include, states, steps, repeats) -> Iterator[dict]:
    random = np.random.default_rng()
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(Path(folder)) as server,
        Connection(server.port) as connection,
    ):
        interfaces = Interfaces(Path(folder), server, connection)
        for family, q, t in product(families, states, steps):
            interfaces.prepare(*job_of(family, q, t, random))
            for part in include:
                with suppress(decoders.Unsupported):  # the library, which runs first, says so
                    runs = interfaces.runs([] if part == "none" else [part])
                    times = [quickest(run, repeats * (3 if t < 10_000 else 1)) for run in runs]
                    job = {"family": family, "include": part, "Q": q, "T": t}
                    yield job | dict(zip(INTERFACES, times, strict=True))


def show(times):
    for (steps,), of_length in times.group_by("T", maintain_order=True):
        for key in ("family", "include", "Q"):
            print(f"\n| {key}: ms at T = {steps:,} | {' | '.join(INTERFACES)} |\n{'| --- ' * 5}|")
            for (name,), rows in of_length.group_by(key, maintain_order=True):
                cells = (f"{rows[one].median():.3g} ({rows[one].max():.3g})" for one in INTERFACES)
                print(f"| {name} | {' | '.join(cells)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--families", nargs="+", default=KINDS, choices=KINDS, metavar="FAMILY")
    parser.add_argument("--include", nargs="+", default=["none", *ANSWERS])
    parser.add_argument("--states", nargs="+", type=int, default=[2, 3, 5, 8])
    parser.add_argument("--steps", nargs="+", type=int, default=[100, 100_000])
    parser.add_argument("--repeats", type=int, default=2, help="three times as many if short")
    parser.add_argument("--save", type=Path, help="a CSV file for every job's times")
    options = vars(parser.parse_args())
    file = options.pop("save")
    times = pl.DataFrame(measure(**options))
    if file:
        times.write_csv(file)
    show(times)


if __name__ == "__main__":
    main()
