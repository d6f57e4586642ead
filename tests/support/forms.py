"""Runs a test as the sums would go, and again with the scaled form ruled out."""

from contextlib import nullcontext
from unittest.mock import patch

import pytest


def log_space():
    """Models first used inside this context never take the scaled form."""
    return patch("decoders.inference.forward_backward.layout.HEAVIEST", float("-inf"))


in_both_forms = pytest.mark.parametrize("form", [nullcontext, log_space], ids=["scaled", "logs"])
