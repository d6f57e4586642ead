"""Getting bytes in and out. The path `-` is standard input or output."""

import gzip
import io
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from decoders.common.saving import write_whole
from decoders.errors import InvalidRequest, StatepathError, quoted

STANDARD = Path("-")
WORKBOOKS = (".xlsx", ".xls", ".ods")


class BadFile(StatepathError):
    """A file cannot be read as it is. The detail names the file, the line and the cause."""

    code = "bad_file"


class File:
    """An input, read whole."""

    def __init__(self, path: Path) -> None:
        self.name = "standard input" if path == STANDARD else str(path)
        self.suffix = ending(path)
        self.data = sys.stdin.buffer.read() if path == STANDARD else path.read_bytes()
        if path.suffix.lower() == ".gz":
            try:
                self.data = gzip.decompress(self.data)
            except (OSError, EOFError, zlib.error) as error:
                raise self.error(f"cannot be unpacked: {error}") from None
        if self.suffix in WORKBOOKS:
            raise self.error("is a workbook; save its sheet as CSV")
        if not self.data or self.data.isspace():
            raise self.error("is empty")

    def text(self, encoding: str = "utf-8") -> str:
        """The text, with no byte-order mark and every kind of line end as a line feed."""
        try:
            return io.TextIOWrapper(io.BytesIO(self.data), encoding).read().removeprefix("\ufeff")
        except LookupError:
            raise InvalidRequest(f"--encoding: {quoted(encoding)} is not known") from None
        except UnicodeError as error:
            line = self.data.count(b"\n", 0, getattr(error, "start", 0)) + 1
            cause = f"is not {encoding} text; name its --encoding, such as cp1252 or utf-16"
            raise self.error(cause, line) from None

    def error(self, cause: str, line: int | None = None) -> BadFile:
        return BadFile(f"{self.name}, line {line}: {cause}" if line else f"{self.name}: {cause}")


def ending(path: Path) -> str:
    """The part of a name that tells the format, packed or not."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse, before any work, an output that would replace an input or another output."""
    uses = {path.resolve(): "an input" for path in inputs if path and path != STANDARD}
    for path in outputs:
        if path and path != STANDARD and not path.is_char_device():
            if use := uses.get(path.resolve()):
                raise InvalidRequest(f"{path} is also {use}; write to another name")
            if ending(path) in WORKBOOKS:
                raise InvalidRequest(f"{path}: workbooks cannot be written; end the name in .csv")
            uses[path.resolve()] = "another output"


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """A file that appears whole when the block ends, or not at all."""
    if path == STANDARD:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        with write_whole(path) as draft, draft.open("wb") as stream:
            if path.suffix.lower() == ".gz":
                with gzip.GzipFile("", "wb", 6, stream, mtime=0) as packed:
                    yield cast(BinaryIO, packed)
            else:
                yield stream
