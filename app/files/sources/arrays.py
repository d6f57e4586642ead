"""NumPy's .npy files: one sequence, or several that are padded to one length."""

import io
from collections.abc import Sequence

import numpy as np

from app.files.access import File
from app.files.options import Layout, commas, is_index
from app.files.sources.documents import DocumentSource, numbered
from app.files.sources.source import BY_STATE, Item, Reading
from decoders import Result
from decoders.common.arrays import Array, Bools
from decoders.common.cost import Cost

PADDING = -1  # in an answer, the state of a step that the mask leaves out


def read_array(file: File) -> Array:
    stream = io.BytesIO(file.read())
    try:
        array: Array = np.lib.format.read_array(stream, allow_pickle=False)
    except Exception as error:  # NumPy passes on whatever a damaged header makes Python raise.
        raise file.error(f"is not an array of numbers in .npy form: {error!s:.100}") from None
    if not array.size and max(array.shape) >= 2**16:
        raise file.error("holds no numbers")
    return array


class ArraySource(DocumentSource):
    """One sequence, T or T×N, or several, B×T×N. With a mask or lengths, B×T is several too."""

    def __init__(self, file: File, layout: Layout, mask: Array | None) -> None:
        array = read_array(file)
        file.admit(Cost(10 * array.size, 3 * array.nbytes + 500 * len(np.atleast_1d(array))))
        if lengths := commas(layout.lengths):
            if mask is not None or not all(map(is_index, lengths)):
                raise file.error("give --lengths as numbers, as 12,9,30, or else a file as --mask")
            mask = np.array(lengths, np.int64)
        self.array = array
        self.mask = None if mask is None else _kept(file, array, mask)
        if self.mask is not None:
            values = numbered(steps[kept] for steps, kept in zip(array, self.mask, strict=True))
        else:
            values = numbered(array) if array.ndim == 3 and len(array) else {"": array}
        super().__init__(file, values)

    def sequences(self, reading: Reading) -> list[Item]:
        if self.batch and self.mask is None and reading.type in BY_STATE and self.array.size:
            last = self.array[:, -1]  # A network gives no step the same score for every state.
            for i in np.flatnonzero((last == last[:, :1]).all(axis=1) & (last.shape[1] > 1))[:1]:
                advice = "give each sequence's --lengths, or a --mask"
                raise self.file.error(f"sequence {i} ends in what looks like padding; {advice}")
        return super().sequences(reading)

    def place(self, sequence: int, step: int | None) -> str:
        if self.mask is not None and step is not None:
            step = int(np.flatnonzero(self.mask[sequence])[step])
        return super().place(sequence, step)

    def paths(self, results: Sequence[Result]) -> np.ndarray:
        if self.mask is None:
            return super().paths(results)
        padded = np.full(self.mask.shape, PADDING)
        padded[self.mask] = np.concatenate([result.path for result in results])
        return padded


def _kept(file: File, array: Array, mask: Array) -> Bools:
    """A B×T mask, from one of zeros and ones, or from B lengths."""
    if array.ndim > 1 and len(array) and mask.dtype.kind in "biuf":
        steps = np.arange(array.shape[1])
        if mask.shape == array.shape[:2] and np.isin(mask, (0, 1)).all():
            return mask.astype(bool)
        if mask.shape == array.shape[:1] and np.isin(mask, [*steps, len(steps)]).all():
            return steps < mask[:, None]
    raise file.error(
        f"has the shape {array.shape}. For B×T×N, give B lengths of at most T, or a B×T mask of "
        f"zeros and ones; these have the shape {mask.shape}"
    )
