"""FASTA records in, BED segments out."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import BinaryIO, ClassVar

import numpy as np
import polars as pl

from app.files.access import File
from app.files.answers import joined, one_word, state_names
from app.files.options import Layout
from app.files.source import Item, Reading, Source
from app.files.table import inert
from decoders import Model, Result
from decoders.errors import quoted

GAP = "N"
BASES, UNSURE = "ACGTU", "NRYSWKMBDHVX-."  # IUPAC has a code for each set of bases.
SPACE = str.maketrans("", "", " \t\n")


class Fasta(Source):
    """Each record is a sequence, and each letter a step."""

    shows = ("segments", "confidence")
    answer_format = "bed"
    usual_emission = "categorical"
    needs = ("segments",)
    # The gap need not be a symbol. `sequences` has checked all other letters.
    options: ClassVar = {"unknown_symbols": "missing"}

    def __init__(self, file: File, layout: Layout) -> None:
        super().__init__(file)
        self.layout = layout
        before, *records = f"\n{self._text()}".split("\n>")
        if before.strip() or not records:
            line = before[: len(before) - len(before.lstrip())].count("\n")
            raise file.error("a FASTA record begins with '>' and its name", line)
        self.names: list[str] = []
        self.letters: list[str] = []
        for record in records:
            title, _, body = record.partition("\n")
            self.names.append(title.split(maxsplit=1)[0] if title.strip() else "")
            self.letters.append(body.translate(SPACE))
            if not self.names[-1]:
                raise file.error("the record has no name", self._line(len(self.names) - 1, None))

    def sequences(self, reading: Reading) -> list[Item]:
        symbols = reading.symbols or ()
        if not symbols or any(len(symbol) != 1 for symbol in symbols):
            raise self.file.error(
                "FASTA needs a categorical model whose symbols are single letters"
            )
        known = "".join([*symbols, *reading.missing_symbols, GAP, GAP.lower()])
        if len({symbol.upper() for symbol in symbols}) == len(symbols):
            known += known.swapcase()
        unknown = re.compile(f"[^{re.escape(known)}]")
        for i, letters in enumerate([] if reading.skip_unknown else self.letters):
            if found := unknown.search(letters):
                cause = f"{quoted(found[0])} is not among the model's symbols"
                advice = "--unknown-symbols missing passes over such letters"
                raise self.file.error(f"{cause}; {advice}", self._line(i, found.start()))
        return [{"observations": x, "id": i} for x, i in zip(self.letters, self.names, strict=True)]

    def complete(self, reading: Reading) -> Reading:
        """N and the other codes for an unsure base are missing. Among amino acids they are not."""
        letters = {letter.upper() for record in self.letters for letter in set(record)}
        missing = set() if letters & set("EFILPQ") else {GAP}
        if letters <= set(BASES + UNSURE) and len(letters & set(BASES)) > 2:
            missing |= letters & set(UNSURE)
        return replace(reading, symbols=sorted(letters - missing), missing_symbols=sorted(missing))

    def place(self, sequence: int, step: int | None) -> str:
        return f"line {self._line(sequence, step)}"

    def write(self, stream: BinaryIO, model: Model, results: Sequence[Result]) -> None:
        """Record, start, end and state; with confidence, its mean as BED's score out of 1,000."""
        gaps = [] if {GAP, GAP.lower()} & set(model.emission.symbols or ()) else [GAP, GAP.lower()]
        lengths = [len(letters) for letters in self.letters]
        firsts = np.cumsum([0, *lengths])
        letters = np.frombuffer("".join(self.letters).encode("ascii", "replace"), np.uint8)
        gap = np.isin(letters, [ord(letter) for letter in gaps])
        path = joined(results, "path")

        cut = np.ones(len(path) + 1, bool)
        cut[1:-1] = gap[1:] != gap[:-1]
        for first, result in zip(firsts, results, strict=False):
            assert result.segments is not None
            cut[first + result.segments.start] = True
        bounds = np.flatnonzero(cut)
        starts, ends = bounds[:-1], bounds[1:]
        record = np.searchsorted(firsts, starts, "right") - 1

        bed = {
            "record": pl.Series(self.names).gather(record),
            "start": starts - firsts[record],
            "end": ends - firsts[record],
            "state": state_names(model, lambda name: inert(one_word(name))).gather(path[starts]),
        }
        if "confidence" in results[0].include:
            totals = np.add.reduceat(joined(results, "confidence"), starts)
            bed["score"] = np.rint(1000 * totals / (ends - starts)).astype(int)
        rows = pl.DataFrame(bed).filter(~gap[starts])
        stream.write(
            rows.write_csv(include_header=False, separator="\t", quote_style="never").encode()
        )

    def _text(self) -> str:
        """With its comments left blank."""
        return re.sub(r"(?m)^;.*", "", self.file.text(self.layout.encoding))

    def _line(self, record: int, step: int | None) -> int:
        """The line of a record's title, or of one of its letters."""
        lines = pl.Series(self._text().split("\n"))
        title: int = lines.str.starts_with(">").arg_true()[record]
        if step is None:
            return title + 1
        ends = lines[title + 1 :].str.count_matches(r"[^ \t]").cum_sum()
        return title + 2 + int((ends <= step).sum())
