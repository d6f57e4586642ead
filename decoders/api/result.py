"""What a decoding returns. Fields carry the names used over HTTP; states are indices."""

from dataclasses import dataclass
from typing import NamedTuple

from decoders.common.arrays import Array, Floats, Ints
from decoders.common.records import Records
from decoders.inference.paths import Alternative, Spans


class Entity(NamedTuple):
    label: str
    start: int
    end: int
    probability: float | None


@dataclass(frozen=True, eq=False)
class Entities(Records[Entity]):
    """Entities, as columns. Entity n holds the steps from `start[n]` up to `end[n]`."""

    row = Entity

    label: list[str]
    start: Ints
    end: Ints
    probability: Floats | None = None  # that exactly this entity occurs, with these bounds


class Result:
    """A path and its score. Every other part is None unless it was asked for and applies."""

    algorithm: str = "viterbi"
    include: tuple[str, ...] = ()  # the parts that were asked for
    path: Ints
    score: float  # the log of the product of all factors along the path
    # For semi-Markov kinds: each segment's length at its last step, and 0 at the other steps.
    segmentation: Ints | None = None

    step_scores: Floats | None = None
    backpointers: Array | None = None
    durations: Array | None = None
    trellis: Floats | None = None
    terms: Floats | None = None
    segments: Spans | None = None
    entities: Entities | None = None
    alternatives: list[Alternative] | None = None

    log_likelihood: float | None = None  # log of the sum over all paths
    marginals: Floats | None = None  # P(state at t | all steps)
    filtered: Floats | None = None  # P(state at t | steps 0…t)
    confidence: Floats | None = None  # the marginal of each chosen state
    path_probability: float | None = None

    def __init__(self, path: Ints, score: float, segmentation: Ints | None = None) -> None:
        self.path, self.score, self.segmentation = path, score, segmentation

    @property
    def feasible(self) -> bool:
        """Whether the model allows the path. Only `posterior` returns one that it does not."""
        return self.score > float("-inf")

    def __repr__(self) -> str:
        return f"<Result of {len(self.path)} steps, score {self.score:.6g}>"
