"""python -m benchmarks.conll FOLDER: chunking on CoNLL-2000, beside python-crfsuite.

FOLDER holds the task's train.txt and test.txt (Tjong Kim Sang and Buchholz, 2000). Both trainers
run at their defaults, which have the same penalty, or with `--l1` and `--l2`. Each is timed
from lists of feature names to a model that is ready to tag with.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl
import pycrfsuite

import decoders
from app.files.sources.templates import token_features
from decoders.evaluation import accuracy, entity_scores

Tokens: TypeAlias = list[list[str]]  # the names that are on at each token of a sentence
Tagger: TypeAlias = Callable[[list[Tokens]], list[list[str]]]

TAGGING_ROUNDS = 5


class Sentences(NamedTuple):
    features: list[Tokens]
    tags: list[list[str]]


def read(path: Path) -> Sentences:
    texts = path.read_text("utf-8").strip().split("\n\n")
    sentences = [[line.split() for line in text.splitlines()] for text in texts]
    tokens = [token[:2] for each in sentences for token in each]
    columns = pl.DataFrame(tokens, ["word", "pos"], orient="row")
    features = token_features(columns.get_column, list(map(len, sentences)))
    return Sentences(features, [[t[-1] for t in each] for each in sentences])


def train_statepath(train: Sentences, threads: int, l1: float, l2: float) -> tuple[Tagger, int]:
    """The tagger, and its number of weights."""
    sequences = [{"observations": x, "labels": y} for x, y in zip(*train, strict=True)]
    emission = {"type": "linear"}
    fit = decoders.fit(
        kind="crf", emission=emission, sequences=sequences, l1=l1, l2=l2, threads=threads
    )
    model = fit.model
    names = np.array(model.states, object)

    def tag(sentences: list[Tokens]) -> list[list[str]]:
        results = decoders.decode_batch(model, sentences, include=[], threads=threads)
        return [names[result.path].tolist() for result in results]

    return tag, fit.report.n_parameters


def train_crfsuite(train: Sentences, l1: float, l2: float) -> tuple[Tagger, int]:
    trainer, tagger = pycrfsuite.Trainer(verbose=False), pycrfsuite.Tagger()
    trainer.set_params({"c1": l1, "c2": l2})
    for tokens, tags in zip(*train, strict=True):
        trainer.append(tokens, tags)
    with tempfile.TemporaryDirectory() as folder:
        trainer.train(f"{folder}/model")
        tagger.open(f"{folder}/model")
    weights = trainer.logparser.last_iteration["active_features"]
    return lambda sentences: list(map(tagger.tag, sentences)), weights


def measures(truth: list[list[str]], found: list[list[str]]) -> tuple[float, float]:
    """The share of tokens that are right, and the F1 of chunks."""
    tags, indices = np.unique(list(chain(*truth, *found)), return_inverse=True)
    paths, starts = np.split(indices, 2), np.cumsum([0, *map(len, truth)])
    return accuracy(*paths), entity_scores(*paths, tags.tolist(), starts)[1].micro.f


def timed(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--threads", type=int, nargs="+", default=[1], help="a run for each")
    parser.add_argument("--alone", action="store_true", help="leave CRFsuite out")
    parser.add_argument("--l1", type=float, default=0.0)
    parser.add_argument("--l2", type=float, default=1.0)
    arguments = parser.parse_args()
    penalties = arguments.l1, arguments.l2
    train, test = (read(arguments.folder / name) for name in ("train.txt", "test.txt"))
    decoders.warm_up()

    trainers = {
        f"statepath, {n} thread{'s' * (n > 1)}": lambda n=n: train_statepath(train, n, *penalties)
        for n in arguments.threads
    }
    if not arguments.alone:
        trainers["python-crfsuite"] = lambda: train_crfsuite(train, *penalties)
    print(
        "| trainer | tokens right, % | chunk F1, % | training, s | tagging, µs a token | weights |"
    )
    print("| --- | --- | --- | --- | --- | --- |")
    for name, trainer in trainers.items():
        began = time.perf_counter()
        tag, weights = trainer()
        training = time.perf_counter() - began
        right, f1 = measures(test.tags, tag(test.features))
        tagging = np.median(
            [timed(lambda tag=tag: tag(test.features)) for _ in range(TAGGING_ROUNDS)]
        )
        per_token = 1e6 * tagging / sum(map(len, test.tags))
        scores = f"{100 * right:.2f} | {100 * f1:.2f}"
        print(f"| {name} | {scores} | {training:.1f} | {per_token:.2f} | {weights:,} |")


if __name__ == "__main__":
    main()
