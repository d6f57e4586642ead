"""Exact decoding of HMMs, HSMMs, CRFs and semi-Markov CRFs. The core of statepath, stateless."""

from decoders import importers
from decoders.batch import decode_batch
from decoders.decoding import cost, decode
from decoders.document.model import ModelDocument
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
from decoders.kernels.warming import warm_up
from decoders.learning.budget import Progress
from decoders.learning.fitting import fit
from decoders.learning.report import Fit, FitReport
from decoders.learning.request import FitRequest
from decoders.limits import Limits
from decoders.model import Model, load
from decoders.options import Options
from decoders.result import Alternative, Entities, Result, Spans
from decoders.sampling import Sample, sample
from decoders.size import Cost
from decoders.streams.decoding import StreamResult, decode_stream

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
    "cost",
    "decode",
    "decode_batch",
    "decode_stream",
    "fit",
    "importers",
    "load",
    "sample",
    "warm_up",
]
