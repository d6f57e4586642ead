"""Models that were trained elsewhere. Nothing here unpickles, so no file can run code."""

from decoders.importers.crf_layer import from_crf_layer
from decoders.importers.crfsuite import from_crfsuite
from decoders.importers.files import from_file
from decoders.importers.hmmlearn import from_hmmlearn

__all__ = ["from_crf_layer", "from_crfsuite", "from_file", "from_hmmlearn"]
