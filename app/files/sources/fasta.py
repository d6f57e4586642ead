"""FASTA: each record is a sequence, and each letter a step. Records are read as they are used."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import BinaryIO, ClassVar, NamedTuple

import numpy as np

from app.files.access import File
from app.files.options import Layout
from app.files.sources.answers import joined
from app.files.sources.bed import GAP, BedWriter
from app.files.sources.source import Item, Reading, Source
from decoders import Model, Result
from decoders.common.cost import Cost
from decoders.errors import quoted

BASES, UNSURE = "ACGTU", "NRYSWKMBDHVX-."  # IUPAC has a code for each set of bases.
SPACE = b" \t\n"
MARKED_LINE = re.compile(rb"\n([>;].*)")  # a title or a comment
RECORD = Cost(operations=50_000, bytes=1000)


class Record(NamedTuple):
    name: str
    number: int  # its place in the file, from 0
    letters: bytearray


class Fasta(Source):
    """`records` are those in hand: all once `sequences` has been called, or else one group."""

    shows = ("segments", "confidence")
    answer_format = "bed"
    usual_emission = "categorical"
    needs = ("segments",)
    # The gap need not be a symbol. All other letters have been checked.
    options: ClassVar = {"unknown_symbols": "missing"}

    def __init__(self, file: File, layout: Layout) -> None:
        super().__init__(file)
        self.layout = layout
        self.records: list[Record] = []

    def sequences(self, reading: Reading) -> list[Item]:
        self.records = [record for group in self.in_groups(reading, 2**62) for record in group]
        self.ids = [record.name for record in self.records]
        return self.items()

    def items(self) -> list[Item]:
        return [{"observations": x.letters.decode("latin-1"), "id": x.name} for x in self.records]

    def in_groups(self, reading: Reading, size: int) -> Iterator[list[Record]]:
        """Take the records in hand, about `size` letters at a time. A longer one comes alone."""
        known = self._known_letters(reading)
        self.records, held = [], 0
        for record in self._read():
            if not reading.skip_unknown:
                self._check_letters(record, known)
            if self.records and held + len(record.letters) > size:
                yield self.records
                self.records, held = [], 0
            self.records.append(record)
            held += len(record.letters) + 100
            if held > size:  # It is let go before the next is read.
                del record
                yield self.records
                self.records.clear()
                held = 0
        if self.records:
            yield self.records

    def complete(self, reading: Reading) -> Reading:
        """N and the other codes for an unsure base are missing. Among amino acids they are not."""
        seen = b""
        for record in self._read():
            while new := record.letters.translate(None, seen):
                seen += bytes(set(new[:1000]))
        letters = set(seen.upper().decode("latin-1"))
        missing = set() if letters & set("EFILPQ") else {GAP}
        if letters <= set(BASES + UNSURE) and len(letters & set(BASES)) > 2:
            missing |= letters & set(UNSURE)
        return replace(reading, symbols=sorted(letters - missing), missing_symbols=sorted(missing))

    def place(self, sequence: int, step: int | None) -> str:
        return f"line {self._line(self.records[sequence].number, step)}"

    def write(self, stream: BinaryIO, model: Model, results: Sequence[Result]) -> None:
        lengths = [len(record.letters) for record in self.records]
        firsts = np.cumsum([0, *lengths])
        starts = [
            at + x.segments.start for at, x in zip(firsts, results, strict=False) if x.segments
        ]
        bed = BedWriter(stream, model, [record.name for record in self.records], firsts)
        bed.write(
            np.frombuffer(b"".join(record.letters for record in self.records), np.uint8),
            joined(results, "path"),
            np.concatenate([firsts[:1], *starts]),
            [(0, joined(results, "confidence"))] if "confidence" in results[0].include else None,
        )

    def _read(self) -> Iterator[Record]:
        name, number, letters = None, -1, bytearray()
        for piece in self._pieces():
            self.file.admit(Cost(50 * len(piece), 4 * len(piece)) + RECORD * piece.count(b">"))
            parts = MARKED_LINE.split(piece) if b">" in piece or b";" in piece else [piece]
            for body, marked in zip(parts[::2], [*parts[1::2], b""], strict=True):
                letters += body.translate(None, SPACE)
                if name is None and letters:
                    cause = "a FASTA record begins with '>' and its name"
                    raise self.file.error(cause, self._line(-1, 0))
                if marked.startswith(b">"):
                    if name is not None:
                        yield Record(name, number, letters)
                    number, letters = number + 1, bytearray()
                    if not (words := marked[1:].decode().split(maxsplit=1)):
                        raise self.file.error("the record has no name", self._line(number, None))
                    name = words[0]
        if name is None:
            raise self.file.error("has no record, which begins with '>' and its name")
        yield Record(name, number, letters)

    def _pieces(self) -> Iterator[bytes]:
        """A line of letters may be cut anywhere. Any other comes whole, after its line feed."""
        held = "\n"
        for text in self.file.pieces(self.layout.encoding, whole_lines=False):
            text = held + text
            last = text.rfind("\n")
            cut = last if last >= 0 and text[last + 1 : last + 2] in ">;" else len(text)
            text, held = text[:cut], text[cut:]
            yield text.encode()
        yield held.encode()

    def _known_letters(self, reading: Reading) -> bytes:
        symbols = reading.symbols or ()
        if not symbols or any(len(symbol) != 1 or not symbol.isascii() for symbol in symbols):
            raise self.file.error(
                "FASTA needs a categorical model whose symbols are single letters"
            )
        known = "".join([*symbols, *reading.missing_symbols, GAP, GAP.lower()])
        if len({symbol.upper() for symbol in symbols}) == len(symbols):
            known += known.swapcase()
        return known.encode("ascii", "ignore")

    def _check_letters(self, record: Record, known: bytes) -> None:
        for first in range(0, len(record.letters), 2**20):
            if unknown := record.letters[first : first + 2**20].translate(None, known):
                step = record.letters.index(unknown[0], first)
                letter = record.letters[step : step + 4].decode(errors="replace")[0]
                cause = f"{quoted(letter)} is not among the model's symbols"
                advice = "--unknown-symbols missing passes over such letters"
                raise self.file.error(f"{cause}; {advice}", self._line(record.number, step))

    def _line(self, number: int, step: int | None) -> int:
        """The line of a record's title, or of one of its letters."""
        line, record, left = 0, -1, step or 0
        for piece in self._pieces():
            for i, text in enumerate(piece.split(b"\n")):
                line += i > 0
                marked = i > 0 and text.startswith((b">", b";"))
                record += marked and text.startswith(b">")
                if record == number and not marked:
                    left -= len(text.translate(None, SPACE))
                if record == number and (step is None or left < 0):
                    return line
        return line
