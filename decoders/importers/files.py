"""Any file that can be imported, told apart by its content."""

from collections.abc import Callable
from inspect import signature
from typing import Any

from decoders.errors import InvalidRequest
from decoders.importers.archives import FilePath, head, opened
from decoders.importers.crf_layer import from_crf_layer
from decoders.importers.crfsuite import MAGIC, from_crfsuite
from decoders.importers.hmmlearn import from_hmmlearn
from decoders.model.model import Model


def from_file(path: FilePath, **options: Any) -> Model:
    """The model in a file. `options` are its importer's; those that are None are left out."""
    importer, source = _importer(path)
    given = {name: value for name, value in options.items() if value is not None}
    for name in sorted(given.keys() - signature(importer).parameters.keys()):
        raise InvalidRequest(f"Remove {name!r}: it does not apply to {source}.")
    return importer(path, **given)


def _importer(path: FilePath) -> tuple[Callable[..., Model], str]:
    if head(path, len(MAGIC)) == MAGIC:
        return from_crfsuite, "a CRFsuite model"
    with opened(path) as kept:
        if {"transmat_", "transmat_prior"} & set(kept.names):
            return from_hmmlearn, "an hmmlearn model"
    return from_crf_layer, "a CRF layer"
