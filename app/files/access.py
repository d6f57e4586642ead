"""Getting bytes in and out. The path `-` is standard input or output."""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath
from typing import BinaryIO, Self, cast

from decoders.common.cost import Cost
from decoders.common.saving import write_whole
from decoders.common.stopping import may_stop
from decoders.errors import InvalidRequest, StatepathError, TooLarge, quoted

STANDARD = Path("-")
PACKED = (".gz", ".bgz")
OLD_WORKBOOKS = (".xls", ".ods")
PIECE = 2**21  # the characters that are read at a time


# Hears what part of a file is in hand, and what share of the work on it is done, if that is known.
Report = Callable[[str, float | None], None]


def silent(part: str, share: float | None) -> None:
    """The `Report` of nobody."""


class BadFile(StatepathError):
    """A file cannot be read as it is. The detail names the file, the line and the cause."""

    code = "bad_file"


class File:
    """An input: bytes, or a path that is read in pieces. Gzip is unpacked on the way.

    A service gives `limit`, the most bytes that the file may unpack to, and `admit`, which hears of
    each cost before it is incurred and may raise. `notes` gathers what the user should be told.
    """

    def __init__(
        self,
        name: str,
        content: bytes | Path,
        *,
        limit: int | None = None,
        admit: Callable[[Cost], None] = lambda cost: None,
        report: Report = silent,
    ) -> None:
        self.name, self.content, self.limit, self.admit = name, content, limit, admit
        self.report = report
        self.suffix = ending(PurePath(name))
        self.unit = "line"  # what a message calls the place of a row
        self.notes: list[str] = []
        with self._stored() as stream:
            self._packed = stream.read(2) == b"\x1f\x8b"
            self.size = stream.seek(0, io.SEEK_END)  # as it is stored
        if name.lower().endswith(PACKED) and not self._packed:
            raise self.error("cannot be unpacked: it is not gzip")
        if limit is not None:
            self._measure()
        self.head = self.read(2**12)
        if len(self.head) < 2**12 and not self.head.strip():
            raise self.error("is empty")

    @classmethod
    def at(cls, path: Path, report: Report = silent) -> Self:
        """A pipe can be read only once, so its bytes are kept."""
        if path == STANDARD:
            return cls("standard input", sys.stdin.buffer.read(), report=report)
        return cls(str(path), path if path.is_file() else path.read_bytes(), report=report)

    @property
    def path(self) -> Path | None:
        """Where the unpacked bytes lie, if they lie on a disk."""
        return self.content if isinstance(self.content, Path) and not self._packed else None

    @contextmanager
    def opened(self) -> Iterator[BinaryIO]:
        """The unpacked bytes, from their start."""
        with self._stored() as stream:
            try:
                yield cast(BinaryIO, gzip.GzipFile(fileobj=stream)) if self._packed else stream
            except (gzip.BadGzipFile, EOFError, zlib.error) as error:
                raise self.error(f"cannot be unpacked: {error}") from None

    def read(self, size: int = -1) -> bytes:
        with self.opened() as stream:
            return stream.read(size)

    def pieces(
        self, encoding: str, size: int | None = None, *, skip: int = 0, whole_lines: bool = True
    ) -> Iterator[str]:
        """The text after `skip` lines, with no byte-order marks, and line feeds for line ends."""
        with self.opened() as stream, _decoded(stream, encoding) as text:
            try:
                for _ in range(skip):
                    text.readline()
                while piece := text.read(size or PIECE) + (text.readline() if whole_lines else ""):
                    may_stop()
                    yield piece.removeprefix("\ufeff").replace("\n\ufeff", "\n")  # of joined files
            except UnicodeError as error:
                good = 0  # UTF-16 without its byte-order mark fails as a whole.
                if isinstance(error, UnicodeDecodeError):
                    good = stream.tell() - len(error.object) + error.start
                cause = f"is not {encoding} text; name its --encoding, such as cp1252 or utf-16"
                raise self.error(cause, self.read(good).count(b"\n") + 1) from None

    def text(self, encoding: str = "utf-8", expansion: int = 8) -> str:
        """All the text. The caller will make `expansion` bytes of memory of each character."""
        pieces = []
        for piece in self.pieces(encoding):
            self.admit(Cost(100 * len(piece), expansion * len(piece)))
            pieces.append(piece)
        return "".join(pieces)

    def error(self, cause: str, line: int | None = None) -> BadFile:
        return BadFile(self._placed(cause, line))

    def note(self, text: str, line: int | None = None) -> None:
        if (note := self._placed(text, line)) not in self.notes:
            self.notes.append(note)

    def too_large(self) -> TooLarge:
        advice = "send a part of it, or use the command line"
        return TooLarge(f"{self.name}: unpacks past the limit of {self.limit:,} bytes; {advice}")

    def _placed(self, text: str, line: int | None) -> str:
        return f"{self.name}, {self.unit} {line}: {text}" if line else f"{self.name}: {text}"

    def _stored(self) -> BinaryIO:
        content = self.content
        return content.open("rb") if isinstance(content, Path) else io.BytesIO(content)

    def _measure(self) -> None:
        """Unpack the file without keeping any of it, to hold it to the limit."""
        size = 0
        with self.opened() as stream:
            while piece := stream.read(2**20):
                may_stop()
                if (size := size + len(piece)) > (self.limit or 0):
                    raise self.too_large()
        self.admit(Cost(10 * size, size * self._packed))


# Python's own codecs, which take quadratic time or give strings that cannot be written.
_NOT_FOR_FILES = ("idna", "punycode", "unicode-escape", "raw-unicode-escape", "utf-7", "undefined")


def _decoded(stream: BinaryIO, encoding: str) -> io.TextIOWrapper:
    with suppress(LookupError, ValueError):
        if codecs.lookup(encoding).name not in _NOT_FOR_FILES:
            return io.TextIOWrapper(stream, encoding)
    raise InvalidRequest(f"--encoding: {quoted(encoding)} is not known")


def unpacked(path: PurePath) -> PurePath:
    """The name without the ending of gzip."""
    return path.with_suffix("") if path.suffix.lower() in PACKED else path


def ending(path: PurePath) -> str:
    """The part of a name that tells the format, packed or not."""
    return unpacked(path).suffix.lower()


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse, before any work, an output that would replace an input or another output."""
    uses = {path.resolve(): "an input" for path in inputs if path and path != STANDARD}
    for path in outputs:
        if path and path != STANDARD and not path.is_char_device():
            if use := uses.get(path.resolve()):
                raise InvalidRequest(f"{path} is also {use}; write to another name")
            if ending(path) in OLD_WORKBOOKS:
                raise InvalidRequest(f"{path}: such workbooks cannot be written; write .xlsx")
            if path.suffix.lower() == ".bgz":
                raise InvalidRequest(f"{path}: write .gz, or pipe the answer through bgzip")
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
