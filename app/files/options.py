"""What a user may say about a file. Each field's text is its help on the command line."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

Format = Literal["table", "conll", "fasta", "json", "jsonl", "npy"]
AnswerFormat = Literal["json", "jsonl", "npy"]

# The core's own lists, repeated because `--help` must not wait for the core to load.
Kind = Literal["hmm", "hsmm", "crf", "semi_crf"]
Scheme = Literal["bio", "iob1", "bioes"]
Censoring = Literal["none", "end", "start", "both"]
DURATIONS = "table, poisson, negative_binomial, gamma, gaussian"


@dataclass(frozen=True)
class Dialect:
    """How a file is spelled."""

    encoding: Annotated[str, "The text's encoding, such as cp1252 or utf-16."] = "utf-8"
    separator: Annotated[str | None, "A table's separator, if not a comma, semicolon or tab."] = (
        None
    )
    decimal: Annotated[Literal[".", ","] | None, "The decimal mark, where 1,234 is unclear."] = None
    date_format: Annotated[str | None, "How dates are written, as '%d/%m/%Y %H:%M'."] = None
    header: Annotated[str | None, "Column names for a file that has none, with commas."] = None


@dataclass(frozen=True)
class Layout(Dialect):
    """Where in a file the sequences are."""

    format: Annotated[Format | None, "The input's format, where its name does not tell."] = None
    columns: Annotated[list[str] | None, "The observed columns, with commas; * matches all."] = None
    sequence: Annotated[str | None, "The column whose value tells sequences apart."] = None
    time: Annotated[str | None, "The column that must run forwards; '' for none."] = None
    reverse: Annotated[bool, "The rows run from the newest to the oldest."] = False


@dataclass(frozen=True)
class FitOptions:
    """What to fit. Whatever is left out takes the library's default."""

    kind: Annotated[Kind | None, "By default crf for CoNLL, and otherwise hmm."] = None
    emission: Annotated[str | None, "The family of the observations, such as gaussian."] = None
    states: Annotated[str | None, "The states' names, in order, with commas."] = None
    n_states: Annotated[int | None, "Without labels or names: how many states."] = None
    template: Annotated[list[str] | None, "A CRF's token feature, as word[-1]|word[0]."] = None
    tag_scheme: Annotated[Scheme | None, "Forbid ill-formed sequences of tags."] = None
    duration: Annotated[str | None, f"For semi-Markov kinds: {DURATIONS}."] = None
    max_duration: Annotated[int | None, "The longest segment."] = None
    censoring: Annotated[Censoring | None, "Which ends of a recording may cut a segment."] = None
    covariance: Annotated[Literal["diagonal", "full"] | None, "For Gaussians."] = None
    components: Annotated[int | None, "For gaussian_mixture: how many in each state."] = None
    pseudocount: Annotated[float | None, "Added to every count; 0 for none."] = None
    l2: Annotated[float | None, "For CRF kinds: the penalty on squared weights."] = None
    start: Annotated[Path | None, "Without labels: a model file to start from."] = None
    restarts: Annotated[int | None, "Without labels: how many starts to try."] = None
    seed: Annotated[int | None, "Seeds those starts."] = None
    max_iterations: Annotated[int | None, "The most for one start."] = None
    tolerance: Annotated[float | None, "The relative gain below which a fit has converged."] = None
