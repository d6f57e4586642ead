"""The options of a decoding, shared by the library and the routes."""

from functools import cached_property
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from decoders.api.algorithms import ALGORITHMS
from decoders.api.answers import ANSWERS
from decoders.common.schema import Schema
from decoders.inference.forward_backward import Output

if TYPE_CHECKING:
    AlgorithmName = str
    PartName = str
else:
    AlgorithmName, PartName = Literal[*ALGORITHMS], Literal[*ANSWERS]

DEFAULT_PARTS = ("step_scores", "backpointers")


class Options(Schema):
    algorithm: AlgorithmName = Field("viterbi", description="How the path is chosen.")
    include: list[PartName] | None = Field(
        None,
        strict=False,
        fail_fast=True,
        description="The optional parts of the answer; only these are computed. By default "
        "`step_scores` and `backpointers`, and for semi-Markov kinds also `segments`. "
        "`[]` gives the bare path and score.",
    )
    n_best: int | None = Field(
        None,
        ge=1,
        lt=2**31,
        description="With `viterbi` or `brute_force`: add this many `alternatives`, best first.",
    )
    unknown_symbols: Literal["error", "missing"] = Field(
        "error", description="Whether a name that the model lacks is refused or read as missing."
    )
    arc_weights: Literal["paper", "joint"] = Field(
        "paper",
        description="For the longest-path algorithms: Nguyen's arc weights, or the plain product "
        "of transition and emission.",
    )

    @cached_property
    def bare(self) -> bool:
        """Whether all that is asked for is Viterbi's path and score."""
        return self.algorithm == "viterbi" and self.include == [] and self.n_best is None

    @cached_property
    def chain_parts(self) -> tuple[str, ...]:
        """The parts to fill for a chain, in their order."""
        asked = DEFAULT_PARTS if self.include is None else self.include
        return tuple(name for name in ANSWERS if name in asked)

    @cached_property
    def outputs(self) -> frozenset[Output]:
        """What the algorithm and the parts need of forward-backward."""
        needs = (ANSWERS[name].outputs for name in self.chain_parts)
        return frozenset(ALGORITHMS[self.algorithm].outputs).union(*needs)

    @cached_property
    def segment_parts(self) -> tuple[str, ...]:
        """The parts to fill for a semi-Markov model."""
        return (*DEFAULT_PARTS, "segments") if self.include is None else self.chain_parts
