"""The forms in which people save their data: each as a file, with its model and its options."""

import gzip
import io
import json
from typing import NamedTuple

import numpy as np
import polars as pl

from tests.support.command import output
from tests.support.http import example

CHAIN = {"kind": "hmm", "states": ["low", "high"], "transitions": [[0.8, 0.2], [0.2, 0.8]]}
GAUSSIAN = {"type": "gaussian", "features": ["flow"], "means": [1, 9], "variances": [1, 1]}
BASES = {"type": "categorical", "symbols": list("ACGT")}
BASES["probabilities"] = [[0.45, 0.05, 0.05, 0.45], [0.05, 0.45, 0.45, 0.05]]
TAGS = {"type": "linear", "weights": {"low": {"word[0]=a": 1}, "high": {"word[0]=B": 1}}}
MODELS = {
    "river": CHAIN | {"emission": GAUSSIAN},
    "door": CHAIN
    | {"emission": {"type": "bernoulli", "features": ["open"], "probabilities": [0.01, 0.99]}},
    "bases": CHAIN | {"emission": BASES},
    "tagger": {"kind": "crf", "states": CHAIN["states"], "emission": TAGS},
    "weather": example("weather")["model"],
}


class Saved(NamedTuple):
    name: str
    content: bytes
    options: dict[str, object]
    model: str
    path: list[str]  # of its first sequence

    @property
    def arguments(self):
        return [f"--{k}" if v is True else f"--{k}={v}" for k, v in self.options.items()]

    def decoded_by_command(self, folder, suffix):
        """The bytes of the file with this ending that `statepath decode` writes."""
        model, source, target = folder / "model.json", folder / self.name, folder / f"out{suffix}"
        model.write_text(json.dumps(MODELS[self.model]))
        source.write_bytes(self.content)
        output("decode", model, source, "-o", target, *self.arguments)
        return target.read_bytes()


def saved(name, content, model="river", path="low low high high", **options):
    content = content.encode() if isinstance(content, str) else content
    return Saved(
        name, content, {k.replace("_", "-"): v for k, v in options.items()}, model, path.split()
    )


def written(write):
    write(stream := io.BytesIO())
    return stream.getvalue()


FLOWS = [1.5, 0.25, 9.5, 8.0]
PLAIN = "date,flow\n2023-01-01,1.5\n2023-01-02,0.25\n2023-01-03,9.5\n2023-01-04,8.0\n"
GERMAN = PLAIN.replace(",", ";").replace(".", ",")
FRAME = pl.read_csv(PLAIN.encode(), try_parse_dates=True)
ROWS = PLAIN.splitlines(keepends=True)

FORMS = [
    saved("plain.csv", PLAIN, include="confidence,marginals"),
    saved("marked.csv", "\ufeff" + PLAIN.replace("\n", "\r\n")),
    saved("old mac.csv", PLAIN.replace("\n", "\r")),
    saved("tabs.tsv", PLAIN.replace(",", "\t")),
    saved("german.csv", GERMAN),
    saved("thousands.csv", "flow\tsite\n1,500\ta\n1,250\ta\n9,500\ta\n8,000\ta\n", decimal=","),
    saved(
        "titled.csv", "Gauge 7\n\n Date , FLOW \n" + "".join(ROWS[1:3]) + "\n" + "".join(ROWS[3:])
    ),
    saved("holes.csv", "flow\n1.5\n\n1\nNA\n9.5\n", path="low low low low high"),
    saved("windows.csv", PLAIN.replace("date", "día").encode("cp1252"), encoding="cp1252"),
    saved("unicode.txt", PLAIN.replace(",", "\t").encode("utf-16"), encoding="utf-16"),
    saved("bare.csv", "".join(ROWS[1:]), header="date,flow"),
    saved("piped.csv", PLAIN.replace(",", "|"), separator="|"),
    saved("newest first.csv", ROWS[0] + "".join(ROWS[:0:-1]), reverse=True),
    saved("marker.csv", PLAIN.replace("0.25", "-999"), missing="-999"),
    saved("sites.csv", "site,flow\na,1\nb,9\na,2\nb,1\n", path="low low", sequence="site"),
    saved("lined up.tsv", "date\tflow\n----\t----\n" + "".join(ROWS[1:]).replace(",", "\t\t")),
    saved("spaced.txt", "n  flow\n1  1.5\n2  0.5\n3  .\n4  1\n5  9\n", path="low low low low high"),
    saved("pandas.csv", "Price,flow\nTicker,R7\nDate,\n" + "".join(ROWS[1:])),
    saved("dirty.csv", PLAIN.replace("0.25", "dry"), bad_rows="missing"),
    saved("compact.csv", PLAIN.replace("2023-01-0", "23 001 "), date_format="%y 0%m %d"),
    saved(
        "skipping.csv", PLAIN + "2023-01-06,9\n", path="low low high high high high", gaps="fill"
    ),
    saved("flags.csv", "open\nno\nfalse\nyes\nON\n", "door"),
    saved("week.csv", "day,seaweed\nMon,soggy\nTue,\nWed,dry\n", "weather", "rainy sunny sunny"),
    saved("packed.csv.gz", gzip.compress(PLAIN.encode(), mtime=0)),
    saved("blocked.csv.bgz", b"".join(gzip.compress(row.encode(), mtime=0) for row in ROWS)),
    saved("typed.parquet", written(FRAME.write_parquet)),
    saved("typed.arrow", written(FRAME.write_ipc)),
    saved("typed.xlsx", written(lambda to: FRAME.write_excel(to, "river")), sheet="river"),
    saved("words.conll", "a X\nB Y\n\nB Y\n", "tagger", "low high"),
    saved(
        "tree.conllu",
        "# one\n"
        + "".join(f"{n}\t{word}" + "\t_" * 8 + "\n" for n, word in [(1, "a"), (2, "B")])
        + "\n",
        "tagger",
        "low high",
    ),
    saved("genome.fa", ">one\nATa\ngcG\n>two\nGG\n", "bases", "low low low high high high"),
    saved("list.json", json.dumps(FLOWS)),
    saved("batch.json", json.dumps({"sequences": [{"id": "a", "observations": FLOWS}]})),
    saved("lines.jsonl", f"{FLOWS}\n[9]\n"),
    saved("array.npy", written(lambda stream: np.save(stream, FLOWS))),
    saved(
        "padded.npy",
        written(lambda to: np.save(to, [[[1], [9], [0]]] * 2)),
        path="low high",
        lengths="2,3",
    ),
]
