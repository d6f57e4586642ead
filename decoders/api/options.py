"""The options of a decoding, shared by the library and the routes."""

from collections.abc import Collection
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from decoders.api.algorithms import ALGORITHMS
from decoders.api.answers import ANSWERS
from decoders.api.problem import Query
from decoders.common.schema import Schema, parse
from decoders.errors import Unsupported
from decoders.model.model import Model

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
        "`step_scores` and `backpointers`, and for semi-Markov kinds also `segments`; with a "
        "`transcript`, only `segments`. "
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
    blank: str | int | None = Field(
        None,
        description="With a `transcript`: a state that may also fill steps before, between and "
        "after its entries, and that must part two equal neighbours, as in CTC.",
    )

    @cached_property
    def batches(self) -> bool:
        """Whether many sequences can be solved at once, end to end in one problem."""
        parts = all(ANSWERS[name].batches for name in self.include or ())
        return parts and self.algorithm == "viterbi" and self.n_best is self.blank is None

    def query(self, model: Model) -> Query:
        return self._queries[model.semi_markov]

    @cached_property
    def _queries(self) -> tuple[Query, Query]:
        """For a chain, and for a semi-Markov model."""
        return self._query(DEFAULT_PARTS), self._query((*DEFAULT_PARTS, "segments"))

    @cached_property
    def alignment_query(self) -> Query:
        """For a sequence that has a transcript."""
        return self._query(("segments",))

    def _query(self, default: tuple[str, ...]) -> Query:
        return self.asking(default if self.include is None else self.include)

    def asking(self, asked: Collection[str]) -> Query:
        """The query for these parts, whatever `include` says."""
        parts = tuple(name for name in ANSWERS if name in asked)
        needs = (ANSWERS[name].outputs for name in parts)
        outputs = frozenset(ALGORITHMS[self.algorithm].outputs).union(*needs)
        return Query(self.algorithm, parts, self.n_best, self.arc_weights, outputs)


def options_of(
    algorithm: str = "viterbi",
    include: Collection[str] | None = None,
    n_best: int | None = None,
    unknown_symbols: str = "error",
    arc_weights: str = "paper",
    blank: str | int | None = None,
) -> Options:
    """The validated options. They are remembered, since validation outlasts a short decoding."""
    parts: Any = tuple(include) if isinstance(include, list) else include
    try:
        return _options_of(algorithm, parts, n_best, unknown_symbols, arc_weights, blank)
    except TypeError:  # something cannot be hashed
        return _options_of.__wrapped__(
            algorithm, parts, n_best, unknown_symbols, arc_weights, blank
        )


@lru_cache(256, typed=True)
def _options_of(*values: Any) -> Options:
    options = parse(Options, dict(zip(Options.model_fields, values, strict=True)))
    if options.n_best and not ALGORITHMS[options.algorithm].ranks:
        able = " or ".join(repr(name) for name, one in ALGORITHMS.items() if one.ranks)
        raise Unsupported(f"Remove 'n_best', or use the algorithm {able}.", path=("n_best",))
    return options
