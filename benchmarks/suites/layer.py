"""A training step of the PyTorch layer, beside pytorch-crf in its usual float32."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks.race import Race

SENTENCES = 32


def training_step(layer: Any, emissions: Any, tags: Any, mask: Any) -> Any:
    layer.zero_grad()
    emissions.grad = None
    (-layer(emissions, tags, mask, reduction="mean")).backward()
    return emissions.grad.numpy()


def races(random: np.random.Generator) -> Iterator[Race]:
    import torch
    import torchcrf

    from decoders.nn import CRF

    torch.set_num_threads(1)
    for n_tags, steps in ((9, 64), (37, 128)):
        ours, theirs = (make(n_tags, batch_first=True) for make in (CRF, torchcrf.CRF))
        ours.load_state_dict(theirs.state_dict())
        logits = random.normal(0, 3, (SENTENCES, steps, n_tags)).astype(np.float32)
        emissions = torch.from_numpy(logits).requires_grad_()
        tags = torch.from_numpy(random.integers(n_tags, size=(SENTENCES, steps)))
        batch = emissions, tags, torch.ones(SENTENCES, steps, dtype=torch.bool)
        yield Race(
            f"A training step on {SENTENCES} sentences",
            f"Q = {n_tags}, T = {steps}",
            SENTENCES,
            partial(training_step, ours, *batch),
            {"pytorch-crf": partial(training_step, theirs, *batch)},
            partial(np.allclose, atol=1e-5),
            10,
            "sentence",
        )
