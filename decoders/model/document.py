"""The model document, as the library, the service and OpenAPI all see it."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import Field

from decoders.common.schema import Names, OptionalTable, Schema
from decoders.factors.durations import Censoring
from decoders.model.durations import Duration
from decoders.model.families import AnyEmission
from decoders.model.observations.covariates import Centres, CovariateNames
from decoders.model.tagging import Scheme

Kind: TypeAlias = Literal["hmm", "hsmm", "crf", "semi_crf"]

FORMAT_VERSION = 1


class ModelDocument(Schema):
    """A hidden-state sequence model. Q is the number of states; matrices are [from][to].

    A list over states, symbols or features may also be an object keyed by their names, and any
    numeric array may be packed.
    """

    format_version: int = Field(
        FORMAT_VERSION, ge=1, le=FORMAT_VERSION, description="The version of this format."
    )
    kind: Kind = Field(
        description="`hmm` and `hsmm` hold probabilities, and 0 forbids. `crf` and `semi_crf` hold "
        "additive weights, and null forbids. `hsmm` and `semi_crf` are semi-Markov."
    )
    description: str | None = Field(None, description="Free text.")
    states: Names | None = Field(
        None, description="Unique names. Without them, paths hold indices."
    )
    initial: OptionalTable = Field(
        None, description="Q numbers for the first state. By default uniform, or zero weights."
    )
    transitions: OptionalTable = Field(
        None,
        description='Q×Q, or `{"from": {"to": number}}`, in which an absent pair is forbidden. '
        "CRF kinds may leave it out for zero weights.",
    )
    transition_covariates: CovariateNames | None = Field(
        None,
        description="For first-order chains: C names. Those of step t govern the move into it.",
    )
    transition_slopes: OptionalTable = Field(
        None,
        description="Q×Q×C, added to the weights, or to the log-probabilities before a softmax.",
    )
    transition_centres: Centres | None = Field(
        None, description="C values of the covariates, at which `transitions` hold. By default 0."
    )
    final: OptionalTable = Field(None, description="Q numbers: a factor on the last state.")
    second_order: OptionalTable = Field(
        None,
        description="For chains: Q×Q×Q, [before previous][previous][next]. It replaces "
        "`transitions` from the third step on.",
    )
    emission: Annotated[AnyEmission, Field(discriminator="type")] = Field(
        description="How each state scores an observation."
    )
    duration: Duration | None = Field(
        None, description="How long each state lasts. Semi-Markov kinds need it."
    )
    censoring: Censoring = Field(
        "none", description="For semi-Markov kinds: which ends of the recording may cut a segment."
    )
    tag_scheme: Scheme | None = Field(
        None, description="Read the states as tags, and forbid ill-formed sequences of them."
    )
    normalize: bool = Field(
        False, description="Rescale each distribution to sum to 1, so that counts can be given."
    )

    @property
    def generative(self) -> bool:
        return self.kind in ("hmm", "hsmm")

    @property
    def semi_markov(self) -> bool:
        return self.kind in ("hsmm", "semi_crf")

    def state_tables(self) -> Iterator[Any]:
        """Every table, each of which has the states as its first axis."""
        for part in (self, self.emission, self.duration):
            yield from part.tables() if part else ()
