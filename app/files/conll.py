"""CoNLL columns: a token on each line, and a blank line after each sentence."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import BinaryIO

import polars as pl

from app.files.access import File
from app.files.answers import one_word, step_columns
from app.files.options import Layout
from app.files.rows import TableSource
from app.files.source import Item, KnownStates, Reading
from app.files.table import Table
from app.files.templates import CHUNKING, MARKS, SPELLING_TEMPLATES, WORD_TEMPLATES
from decoders import Model, Result


class Conll(TableSource):
    """Unless `--header` names them, the columns are `word`, `pos`, `3`, `4` and so on."""

    usual_kind = "crf"
    usual_emission = "categorical"

    def __init__(self, file: File, layout: Layout) -> None:
        text = file.text(layout.encoding).rstrip()
        self.lines = pl.Series("line", [text]).str.split("\n").explode().str.strip_chars(" \t")
        blank = self.lines == ""
        self.separator = "\t" if re.search(r"\S\t+\S", text) else " "
        # Only tabs tell a comment from the token "#".
        comment = self.lines.str.contains(r"^#[^\t]*$") & (self.separator == "\t")
        tokens = (~blank & ~comment).arg_true()
        if tokens.is_empty():
            raise file.error("has no tokens")
        rows = self.lines.gather(tokens)
        fields = (
            rows.str.split("\t") if self.separator == "\t" else rows.str.extract_all(r"[^ \t]+")
        )

        widths = fields.list.len()
        names = layout.header.split(",") if layout.header else None
        width = len(names) if names else widths.mode().sort()[0]
        if (odd := (widths != width).arg_true()).len():
            cause = f"has {widths[odd[0]]} fields in place of {width}"
            raise file.error(f"{cause}; if this is not CoNLL, give --format", tokens[odd[0]] + 1)
        header = names or ["word", "pos", *map(str, range(3, width + 1))][:width]
        cells = pl.DataFrame({str(i): fields.list.get(i) for i in range(len(header))})
        table = Table(file, layout, header, cells, tokens + 1)
        layout = replace(layout, time=layout.time or "")
        super().__init__(table, layout, blank.cum_sum().gather(tokens).rank("dense") - 1)

    def sequences(self, reading: Reading) -> list[Item]:
        numbered = self.table.sample(0).str.contains(r"^\d[\d.-]*$").all()
        if numbered and reading.templates and not self.layout.header:
            advice = "name the columns with --header, as id,word,lemma,pos and so on"
            raise self.table.error(0, 0, f"numbers the token; {advice}")
        return super().sequences(reading)

    def complete(self, reading: Reading) -> Reading:
        if reading.type == "linear" and not reading.templates and not self.layout.columns:
            tagged = set(self.table.matches("pos")) - self.reserved
            spelled = (*WORD_TEMPLATES, *SPELLING_TEMPLATES, *MARKS)
            return replace(reading, templates=CHUNKING if tagged else spelled)
        return super().complete(reading)

    def labels(self, column: str | None) -> KnownStates | None:
        return super().labels(self._last_free() if column is None else column)

    def decoded(self, column: str | None) -> pl.Series:
        return super().decoded(column or self._last_free())

    def _last_free(self) -> str | None:
        """The last column that has no use yet, unless that is the words'."""
        free = set(range(1, len(self.table.header))) - self.reserved
        return self.table.header[max(free)] if free else None

    def write(self, stream: BinaryIO, model: Model, results: Sequence[Result]) -> None:
        added = step_columns(model, results, one_word).with_columns(pl.col(pl.Float64).round(6))
        rows = self.table.lines - 1
        joined = pl.concat_str(
            pl.lit(self.lines.gather(rows)),
            pl.all().cast(pl.String).fill_null("_"),
            separator=self.separator,
        )
        lines = self.lines.clone().scatter(rows, added.select(joined).to_series())
        stream.write(lines.str.join("\n").item().encode() + b"\n\n")
