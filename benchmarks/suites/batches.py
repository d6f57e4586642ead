"""Batches: a neural tagger's logits, and threads."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import decoders
from benchmarks.models import drawn, random_hmm
from benchmarks.peers import installed
from benchmarks.race import Race

SENTENCES = 1000


def same_paths(ours: list[Any], theirs: list[Any]) -> bool:
    paths = (getattr(one, "path", one) for one in theirs)
    return all(np.array_equal(one.path, path) for one, path in zip(ours, paths, strict=True))


def torch_peer(document: dict[str, Any], padded: Any, mask: Any) -> Callable[[], Any]:
    import torch
    from torchcrf import CRF

    torch.set_num_threads(1)
    layer = CRF(padded.shape[2], batch_first=True).double().requires_grad_(False)
    for name, field in [("start_", "initial"), ("", "transitions"), ("end_", "final")]:
        getattr(layer, f"{name}transitions").copy_(torch.from_numpy(document[field]))
    logits, mask = torch.from_numpy(padded), torch.from_numpy(mask)
    return torch.inference_mode()(lambda: layer.decode(logits, mask))


def tagging(random: np.random.Generator, tags: int) -> Iterator[Race]:
    shapes = {"initial": tags, "transitions": (tags, tags), "final": tags}
    document = {name: random.normal(size=shape) for name, shape in shapes.items()}
    model = decoders.load(document | {"kind": "crf", "emission": {"type": "log_scores"}})
    lengths = random.integers(3, 50, SENTENCES)
    padded = random.normal(0, 3, (SENTENCES, lengths.max(), tags))
    mask = np.arange(lengths.max()) < lengths[:, None]
    ragged = [logits[:length] for logits, length in zip(padded, lengths, strict=True)]
    peers = {"pytorch-crf": torch_peer(document, padded, mask)} if installed("torchcrf") else {}
    forms = {"ragged": {"sequences": ragged}, "padded": {"observations": padded, "mask": mask}}
    for form, fields in forms.items():
        yield Race(
            f"1,000 sentences of logits, {form}",
            f"Q = {tags}",
            SENTENCES,
            lambda fields=fields: decoders.decode_batch(model, **fields, include=[], threads=1),
            peers,
            same_paths,
            30,
            "sentence",
        )
    bare = partial(decoders.decode_batch, model, ragged, include=[], threads=1)
    job, summed = "1,000 sentences of logits, with marginals", partial(bare, include=["marginals"])
    yield Race(
        job, f"Q = {tags}", SENTENCES, summed, {"bare paths": bare}, same_paths, 1 / 3, "sentence"
    )


def races(random: np.random.Generator) -> Iterator[Race]:
    for tags in (9, 37):
        yield from tagging(random, tags)

    model = random_hmm(random, 64).load()
    sequences = [drawn(random, model, steps) for steps in random.integers(500, 3000, 400).tolist()]
    yield Race(
        "A large batch on two threads",
        "Q = 64",
        sum(map(len, sequences)),
        lambda: decoders.decode_batch(model, sequences, include=[], threads=2),
        {"one thread": lambda: decoders.decode_batch(model, sequences, include=[], threads=1)},
        same_paths,
        1.7,
    )
