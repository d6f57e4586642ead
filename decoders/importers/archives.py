"""Named arrays, from a mapping, an .npz file or a safetensors file. Each is read when asked for."""

import os
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from decoders.common.arrays import Array, unwrap
from decoders.errors import DOCUMENT, InvalidModel, Unsupported, quoted

FilePath: TypeAlias = str | os.PathLike[str]

# What NumPy and zipfile raise for a damaged archive, and safetensors for a type that NumPy lacks.
DAMAGE = (ValueError, TypeError, EOFError, RuntimeError, OSError, zipfile.BadZipFile, zlib.error)


class Archive(NamedTuple):
    names: Collection[str]
    fetch: Callable[[str], Any]

    def array(self, name: str) -> Array:
        if name not in self.names:
            raise InvalidModel(f"The model lacks {quoted(name)}. Fit it, and save all its arrays.")
        try:
            value = self.fetch(name)
            array = np.asarray(unwrap(value, DOCUMENT) if hasattr(value, "detach") else value)
            return array.astype(np.float32) if array.dtype.name == "bfloat16" else array
        except DAMAGE as fault:
            advice = "Save it again as an array of float32 or float64."
            raise InvalidModel(f"{quoted(name)} cannot be read ({fault}). {advice}") from None


@contextmanager
def opened(source: Mapping[str, Any] | FilePath) -> Iterator[Archive]:
    if isinstance(source, Mapping):
        yield Archive(source, source.__getitem__)
    elif head(source, 9)[8:] == b"{":
        yield from _safetensors(Path(source))
    else:
        yield from _npz(Path(source))


def head(path: FilePath, size: int) -> bytes:
    with Path(path).open("rb") as file:
        return file.read(size)


def _npz(path: Path) -> Iterator[Archive]:
    with path.open("rb") as file:
        try:
            archive = np.lib.npyio.NpzFile(file, allow_pickle=False)
        except DAMAGE:
            raise _foreign(path) from None
        if any(name.endswith("data.pkl") for name in archive.files):  # torch.save writes a zip too
            raise _foreign(path)
        yield Archive(archive.files, archive.__getitem__)


def _safetensors(path: Path) -> Iterator[Archive]:
    try:
        import ml_dtypes  # noqa: F401 (It teaches NumPy bfloat16.)
        import safetensors
    except ImportError:
        raise Unsupported("Install 'statepath[safetensors]' to read this file.") from None
    try:
        with safetensors.safe_open(path, "np") as file:
            yield Archive(file.keys(), file.get_tensor)
    except safetensors.SafetensorError as fault:
        raise InvalidModel(f"{path} is no sound safetensors file: {fault}.") from None


def _foreign(path: Path) -> InvalidModel:
    return InvalidModel(
        f"{path} is no .npz or safetensors file, and pickles are never read, since they can run "
        "code. Save an hmmlearn model with numpy.savez('model.npz', **vars(model)), and a CRF "
        "layer with numpy.savez('model.npz', **layer.state_dict())."
    )
