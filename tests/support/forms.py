"""Runs a test as the sums would go, and again with the scaled form ruled out."""

from contextlib import contextmanager, nullcontext
from unittest.mock import patch

import pytest


def log_space():
    """Models first used inside this context never take the scaled form."""
    return patch("decoders.inference.forward_backward.layout.HEAVIEST", float("-inf"))


in_both_forms = pytest.mark.parametrize("form", [nullcontext, log_space], ids=["scaled", "logs"])


def without_stretches():
    """The sums go step by step."""
    return patch("decoders.inference.forward_backward.in_stretches", lambda *_: None)


@contextmanager
def in_small_blocks(span=2):
    """The passes resume from a checkpoint every few steps."""

    def blocks_for(sums, logs):
        steps = sums.emissions.steps
        own = steps if sums.factors.durations and "entities" in sums.wanted else span
        return [range(first, min(first + own, steps)) for first in range(0, steps, max(own, 1))]

    target = "decoders.inference.forward_backward.passes.blocks_for"
    with without_stretches(), patch(target, blocks_for):
        yield


in_every_way = pytest.mark.parametrize(
    "form",
    [nullcontext, without_stretches, in_small_blocks, log_space],
    ids=["stretches", "scaled", "blocks", "logs"],
)
