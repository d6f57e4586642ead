"""CoNLL columns: a token on each line, and a blank line after each sentence."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import BinaryIO

import numpy as np
import polars as pl

from app.files.access import File
from app.files.options import Layout
from app.files.sources.answers import one_word, step_columns
from app.files.sources.rows import TableSource
from app.files.sources.source import Item, KnownStates, Reading
from app.files.sources.templates import CHUNKING, MARKS, SPELLING_TEMPLATES, WORD_TEMPLATES
from app.files.tables.cells import Cells
from app.files.tables.table import Table, likewise
from decoders import Model, Result

CONLL_U = ("id", "word", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
DOCUMENT_START = r"^-DOCSTART-(\s|$)"
NUMBERED = r"^\d+([-.]\d+)?[ \t]"
NO_WORD = r"^\d+[-.]\d+\t"  # in CoNLL-U: a range of words, or an empty node


class Conll(TableSource):
    """Unless `--header` names them, the columns are `word`, `pos`, `3`, `4` and so on.

    Those of CoNLL-U have their own names. Comments and marks between documents pass through.
    """

    usual_kind = "crf"
    usual_emission = "categorical"

    def __init__(self, file: File, layout: Layout) -> None:
        text = file.text(layout.encoding, expansion=60).rstrip(" \t\n")
        self.lines = pl.Series("line", [text]).str.split("\n").explode().str.strip_chars(" \t")
        blank, hashed = self.lines == "", self.lines.str.starts_with("#")
        plain = ~blank & ~hashed & ~self.lines.str.contains(DOCUMENT_START)
        tabbed = self.lines.filter(plain).str.contains("\t", literal=True).any()
        self.separator = "\t" if tabbed else " "
        fields = self.lines.str.split("\t") if tabbed else self.lines.str.extract_all(r"[^ \t]+")
        widths = fields.list.len()
        if not plain.any():
            raise file.error("has no tokens")
        names = layout.header.split(",") if layout.header else None
        width = len(names) if names else widths.filter(plain).mode().sort()[0]

        self.numbered = self.lines.filter(plain).str.contains(NUMBERED).all()
        self.universal = self.numbered and tabbed and width == len(CONLL_U)
        if self.numbered:
            is_token = plain & ~self.lines.str.contains(NO_WORD)
        else:  # "#" may be a token too. A comment has other fields, or stands before its sentence.
            opening = (blank.set(hashed, None).forward_fill()).fill_null(True)
            comment = (widths != width) & (opening | (widths == 1))
            is_token = plain | (hashed & ~comment)
        tokens = is_token.arg_true()
        doubt = "; if this is a table, give --format table" * (not layout.format)
        if len(odd := (is_token & (widths != width)).arg_true() + 1):
            cause = f"has {widths[odd[0] - 1]} fields in place of {width}{likewise(file, odd)}"
            raise file.error(cause + doubt, odd[0])
        if tokens.is_empty():
            raise file.error("has no tokens")

        usual = CONLL_U if self.universal else ("word", "pos", *map(str, range(3, width + 1)))
        fields = fields.gather(tokens)
        frame = pl.DataFrame({str(i): fields.list.get(i) for i in range(width)})
        doubt = f"; --header names them{doubt}"
        header = names or list(usual[:width])
        table = Table(file, layout, header, Cells.of(frame, tokens + 1), doubt=doubt)
        sentences = blank.cum_sum().gather(tokens).rle_id().cast(pl.Int64).to_numpy()
        super().__init__(table, replace(layout, time=layout.time or ""), "conll", sentences)

    def sequences(self, reading: Reading) -> list[Item]:
        if self.numbered and reading.templates and self.table.name(0) == "word":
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
        usual = self.table.header[3] if self.universal else self._last_free()
        return super().labels(usual if column is None else column)

    def decoded(self, column: str | None) -> pl.Series:
        if column or not self.universal:
            return super().decoded(column or self._last_free())
        misc = len(CONLL_U) - 1
        states = self.table.text(misc).str.extract(r"(?:^|\|)State=([^|]+)")
        self.table.refuse(states.is_null(), misc, "has no State=; give --decoded or --model")
        return states.str.replace_all(r"\p", "|", literal=True)

    def write(self, stream: BinaryIO, model: Model, results: Sequence[Result]) -> None:
        added = self.timeline.rows(step_columns(model, results, one_word))
        added = added.with_columns(pl.col(pl.Float64).round(6)).cast(pl.String).fill_null("_")
        rows = self.table.lines - 1
        lines = self.lines.clone()
        if self.universal:
            lines.scatter(rows, _with_attributes(lines.gather(rows), added))
        else:
            fields = pl.concat_str(pl.lit(lines.gather(rows)), pl.all(), separator=self.separator)
            lines.scatter(rows, added.select(fields).to_series())
            # Scorers expect as many fields in these lines as in all others.
            filler = ["O" if "O" in (model.states or ()) else "_", *"_" * (added.width - 1)]
            marks = lines.str.contains(DOCUMENT_START).arg_true()
            lines.scatter(marks, lines.gather(marks) + self.separator.join(["", *filler]))
        stream.write(lines.str.join("\n").item().encode() + b"\n\n")

    def as_table(
        self, model: Model, results: Sequence[Result], format: str
    ) -> tuple[list[str], Iterable[pl.DataFrame]]:
        header, [rows] = super().as_table(model, results, format)
        sentences = self.timeline.rows(pl.Series("sentence", np.repeat(self.ids, self.lengths)))
        return [self._new_name("sentence"), *header], [rows.insert_column(0, sentences)]

    def _last_free(self) -> str | None:
        """The last column that has no use yet, unless that is the words'."""
        free = set(range(1, len(self.table.header))) - self.reserved
        return self.table.header[max(free)] if free else None

    def _tokens(self, column: int) -> pl.Series:
        """Only plain spaces are stray here: an ideographic one may be a token."""
        [cells] = self.table.cells.column(column)
        return cells.str.strip_chars(" ").replace("", None)


def _with_attributes(lines: pl.Series, added: pl.DataFrame) -> pl.Series:
    """CoNLL-U has ten fields, so the answer joins the last as `State=NOUN|Confidence=0.9`."""
    keys = [re.sub(r"[\s|=]", "_", name[0].upper() + name[1:]) for name in added.columns]
    parts = lines.str.extract_groups(r"^(.*\t)([^\t]*)$").struct.unnest()
    key = pl.element().str.split("=").list.first()
    kept = parts.to_series(1).str.split("|").list.filter(~key.is_in(["_", *keys]))
    new = [
        f"{key}=" + cells.str.replace_all("|", r"\p", literal=True)
        for key, cells in zip(keys, added, strict=True)
    ]
    return parts.to_series(0) + pl.select(pl.concat_list(kept, *new).list.join("|")).to_series()
