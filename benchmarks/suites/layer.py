"""A training step of the PyTorch layer, beside pytorch-crf in its usual float32."""

from collections.abc import Iterator
from copy import deepcopy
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
        # In float32 the peer's own gradient is off by up to 1e-5, so ours is held to its float64.
        doubles = emissions.detach().double().requires_grad_()
        exact = training_step(deepcopy(theirs).double(), doubles, *batch[1:])
        yield Race(
            f"A training step on {SENTENCES} sentences",
            f"Q = {n_tags}, T = {steps}",
            SENTENCES,
            partial(training_step, ours, *batch),
            {"pytorch-crf": partial(training_step, theirs, *batch)},
            lambda gradient, _, exact=exact: np.allclose(gradient, exact, atol=1e-7),
            10,
            "sentence",
        )
