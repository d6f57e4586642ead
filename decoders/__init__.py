"""Exact decoding of HMMs, HSMMs, CRFs and semi-Markov CRFs. The core of statepath, stateless."""

from decoders import importers
from decoders.api.batch import decode_batch
from decoders.api.cost import cost
from decoders.api.decode import decode
from decoders.api.options import Options
from decoders.api.result import Entities, Result
from decoders.api.sample import Sample, sample
from decoders.api.stream import StreamResult, decode_stream
from decoders.api.warming import warm_up
from decoders.api.words import character_spans, word_mask
from decoders.common.cost import Cost
from decoders.common.limits import Limits
from decoders.errors import (
    DeadEnd,
    InvalidModel,
    InvalidObservation,
    InvalidRequest,
    NoPath,
    StatepathError,
    TooLarge,
    Unsupported,
)
from decoders.inference.paths import Alternative, Spans
from decoders.learning.budget import Progress
from decoders.learning.fitting import fit
from decoders.learning.report import Fit, FitReport
from decoders.learning.request import FitRequest
from decoders.model.document import ModelDocument
from decoders.model.model import Model, load

__all__ = [
    "Alternative",
    "Cost",
    "DeadEnd",
    "Entities",
    "Fit",
    "FitReport",
    "FitRequest",
    "InvalidModel",
    "InvalidObservation",
    "InvalidRequest",
    "Limits",
    "Model",
    "ModelDocument",
    "NoPath",
    "Options",
    "Progress",
    "Result",
    "Sample",
    "Spans",
    "StatepathError",
    "StreamResult",
    "TooLarge",
    "Unsupported",
    "character_spans",
    "cost",
    "decode",
    "decode_batch",
    "decode_stream",
    "fit",
    "importers",
    "load",
    "sample",
    "warm_up",
    "word_mask",
]
