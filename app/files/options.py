"""What a user may say about a file and what to do with it, on the command line or in a query.

Each field's text is its help. No field names a path, so a service can take them all.
"""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

Format = Literal["table", "parquet", "arrow", "xlsx", "conll", "fasta", "json", "jsonl", "npy"]
Mark = Literal[".", ","]
AnswerFormat = Literal["csv", "tsv", "parquet", "arrow", "xlsx", "json", "jsonl", "npy"]

# The core's own lists, repeated because `--help` must not wait for the core to load.
Kind = Literal["hmm", "hsmm", "crf", "semi_crf"]
Scheme = Literal["bio", "iob1", "bioes", "bmes"]
Censoring = Literal["none", "end", "start", "both"]
ALGORITHMS = (
    "viterbi, posterior, posterior_viterbi, longest_path, longest_path_advanced, brute_force"
)
PARTS = (
    "confidence, marginals, filtered, step_scores, segments, step_log_likelihoods, predicted, "
    "residuals; as JSON, all that /decode has"
)
DURATIONS = "table, poisson, negative_binomial, gamma, gaussian"


@dataclass(frozen=True)
class Dialect:
    """How a file is spelled."""

    encoding: Annotated[str, "The text's encoding, such as cp1252 or utf-16."] = "utf-8"
    separator: Annotated[str | None, "A table's separator, if not a comma, semicolon or tab."] = (
        None
    )
    decimal: Annotated[Mark | None, "The decimal mark, where 1,234 is unclear."] = None
    date_format: Annotated[str | None, "How dates are written, as '%d/%m/%Y %H:%M'."] = None
    header: Annotated[str | None, "Column names for a file that has none, with commas."] = None
    sheet: Annotated[str | None, "A workbook's sheet, if not the first."] = None
    bad_rows: Annotated[
        Literal["error", "missing", "skip"],
        "Read a table's bad cells as missing, or skip an event log's bad rows.",
    ] = "error"

    cure: ClassVar[str] = "skip"  # the value of `bad_rows` that applies

    @property
    def markers(self) -> list[str]:
        """What stands for a missing value, besides the usual words."""
        return []


@dataclass(frozen=True)
class Layout(Dialect):
    """Where in a file the sequences are."""

    format: Annotated[Format | None, "The input's format, where its name does not tell."] = None
    columns: Annotated[list[str] | None, "The observed columns, with commas; * matches all."] = None
    sequence: Annotated[
        str | None, "The column whose value tells sequences apart; '' for none."
    ] = None
    time: Annotated[str | None, "The column that must run forwards; '' for none."] = None
    reverse: Annotated[bool, "The rows run from the newest to the oldest."] = False
    gaps: Annotated[
        Literal["split", "join", "fill"],
        "Where the clock skips: start a new sequence at long gaps, go on, or add missing steps.",
    ] = "split"
    missing: Annotated[list[str] | None, "What else stands for a missing value, with commas."] = (
        None
    )
    lengths: Annotated[list[str] | None, "The lengths in a padded .npy, with commas."] = None

    cure: ClassVar[str] = "missing"

    @property
    def markers(self) -> list[str]:
        return commas(self.missing)


@dataclass(frozen=True)
class DecodeOptions:
    """How to decode, and what to answer."""

    include: Annotated[list[str] | None, f"What to add: {PARTS}."] = None
    algorithm: Annotated[str, f"One of {ALGORITHMS}."] = "viterbi"
    n_best: Annotated[int | None, "Give this many best paths."] = None
    allow: Annotated[
        list[str] | None, "Limit a step of each sequence to some states, as 0=a,b or -1=done."
    ] = None
    unknown_symbols: Annotated[
        Literal["error", "missing"], "How to read a symbol that the model lacks."
    ] = "error"
    arc_weights: Annotated[Literal["paper", "joint"], "For the longest-path algorithms."] = "paper"
    transcript: Annotated[
        str | None, "A file with the states in order, to align; in a query, that text itself."
    ] = None
    blank: Annotated[str | None, "The state that may fill the steps around a transcript's."] = None
    to: Annotated[AnswerFormat | None, "Answer in this format, and not in the input's."] = None


@dataclass(frozen=True)
class FitOptions:
    """What to fit. Whatever is left out takes the library's default."""

    labels: Annotated[str | None, "The column of true states; in CoNLL by default the last."] = None
    kind: Annotated[Kind | None, "By default crf for CoNLL, and otherwise hmm."] = None
    emission: Annotated[
        list[str] | None, "A family, such as gaussian; or for each column, as step=gamma."
    ] = None
    covariates: Annotated[list[str] | None, "What the emission depends on, as rain,flow[-1]."] = (
        None
    )
    transition_covariates: Annotated[list[str] | None, "What the transitions depend on."] = None
    states: Annotated[str | None, "The states' names, in order, with commas."] = None
    n_states: Annotated[str | None, "Without labels: how many states; 2-5 compares them."] = None
    template: Annotated[list[str] | None, "A CRF's token feature, as word[-1]|word[0]."] = None
    tag_scheme: Annotated[Scheme | None, "Forbid ill-formed sequences of tags."] = None
    duration: Annotated[str | None, f"For semi-Markov kinds: {DURATIONS}."] = None
    max_duration: Annotated[int | None, "The longest segment."] = None
    censoring: Annotated[Censoring | None, "Which ends of a recording may cut a segment."] = None
    covariance: Annotated[Literal["diagonal", "full"] | None, "For Gaussians."] = None
    components: Annotated[int | None, "For gaussian_mixture: how many in each state."] = None
    tied: Annotated[bool, "For gaussian: all states share one variance or covariance."] = False
    zero_inflated: Annotated[bool, "For counts: fit a further mass at zero."] = False
    initial: Annotated[
        Literal["stationary"] | None, "Start each sequence in the transitions' own stationary law."
    ] = None
    standard_errors: Annotated[bool, "Report each parameter's standard error."] = False
    pseudocount: Annotated[float | None, "Added to every count; 0 for none."] = None
    l2: Annotated[float | None, "For CRF kinds: the penalty on squared weights."] = None
    l1: Annotated[float | None, "For CRF kinds: the penalty on absolute weights."] = None
    fixed: Annotated[list[str] | None, "What to keep of --start, such as /emission/means."] = None
    restarts: Annotated[int | None, "Without labels: how many starts to try."] = None
    seed: Annotated[int | None, "Seeds those starts."] = None
    max_iterations: Annotated[int | None, "The most for one start."] = None
    tolerance: Annotated[float | None, "The relative gain below which a fit has converged."] = None


def is_index(text: str) -> bool:
    return text.isdecimal() and len(text) < 19


def commas(values: list[str] | None) -> list[str]:
    """The values of an option that may be repeated, or given once with commas."""
    return [part.strip() for value in values or () for part in value.split(",") if part.strip()]
