"""Decoding one input file to one answer."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import groupby
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

import decoders
from app.files.access import File, Report, ending, silent, writing
from app.files.options import DecodeOptions, Layout, commas, is_index
from app.files.sources import gaps
from app.files.sources.answers import STEP_PARTS, write_json
from app.files.sources.bed import BedWriter
from app.files.sources.fasta import Fasta, Record
from app.files.sources.formats import SUFFIXES, open_source
from app.files.sources.gaps import Stretch
from app.files.sources.rows import TableSource
from app.files.sources.source import Item, Reading, Source
from app.files.tables.saving import TYPED, write_table
from app.files.transcripts import split_names, state_of, transcripts
from decoders import InvalidRequest, Model, Options, Result, StatepathError
from decoders.api import cost
from decoders.api.pieces import LongPath, decode_long
from decoders.common.arrays import Array
from decoders.common.cost import Cost
from decoders.common.schema import parse
from decoders.errors import quoted
from decoders.model.observations.columns import count_steps

LONG = 2**18  # A sequence of more steps is decoded in pieces, where the options allow.
BATCH = 2**13  # the most sequences that are decoded at once
NUMBER_BYTES = 64  # in an answer, a number or the like: in its column, and then as text

# Takes the sequences and the options of `decoders.decode_batch`, for a model that it knows.
Decoder = Callable[..., Iterable[Result | StatepathError]]


@dataclass(frozen=True)
class FileDecoder:
    """All that a decoding needs but its files. It can be pickled and called in another process.

    `remote` decodes elsewhere, in place of the library. `mask` marks the steps of a padded array.
    """

    model: Model
    options: DecodeOptions = field(default_factory=DecodeOptions)
    layout: Layout = field(default_factory=Layout)
    remote: Decoder | None = None
    mask: Array | None = None
    threads: int | None = None

    def __post_init__(self) -> None:
        parse(Options, self._fields(commas(self.options.include)))

    def __call__(
        self, source: Path, target: Path, plot: Path | None = None, report: Report = silent
    ) -> list[str]:
        """Decode `source`, and return the notes on it. `target` is written whole or not at all."""
        data = open_source(File.at(source, report), self.layout, self.mask)
        with writing(target) as stream:
            self.answer(data, self.options.to or _format_named(target, data), stream, plot)
        return data.file.notes

    def answer(
        self, data: Source, to: str | None, stream: BinaryIO, plot: Path | None = None
    ) -> None:
        """Write the answer in the format `to`, or else in kind."""
        parts = self._parts(data, to)
        if isinstance(data, Fasta) and not (to or plot) and self.options.transcript is None:
            self._answer_in_pieces(data, parts, stream)
            return
        sequences = data.sequences(self.reading)
        format = to or data.answer_format
        needed = parts | {"confidence"} if plot else parts
        results = self.decode(data, sequences, needed, lean=not format.startswith("json"))
        if plot:
            from app.files.plot import draw

            draw(plot, data, sequences, self.model, results)
            for result in results:
                result.include = tuple(part for part in result.include if part in parts)

        del sequences
        if format in ("json", "jsonl"):
            write_json(stream, format, self.model, results, data.ids, data.batch)
        elif format == "npy":
            np.save(stream, data.paths(results))
        elif not to and isinstance(data, TableSource | Fasta):
            data.write(stream, self.model, results)
        else:
            write_table(stream, format, *data.as_table(self.model, results, format))

    def _answer_in_pieces(self, data: Fasta, parts: set[str], stream: BinaryIO) -> None:
        """Short records are decoded in batches. A long one takes a few bytes for each letter."""
        for records in data.in_groups(self.reading, LONG):
            data.file.report(records[0].name, None)
            if self._in_pieces(parts - {"segments"}) and len(records[0].letters) > LONG:
                self._answer_long(data, records[0], "confidence" in parts, stream)
            else:
                data.write(stream, self.model, self.decode(data, data.items(), parts))

    def _answer_long(self, data: Fasta, record: Record, confident: bool, stream: BinaryIO) -> None:
        letters = np.frombuffer(record.letters, np.uint8)
        if data.file.limit is not None:
            fields = self._fields(["confidence"] * confident)
            self._admit(data.file, [{"observations": letters}], fields)
        item = {"observations": record.letters, "id": record.name, "allowed_states": self._allowed}
        try:
            found = self._long_path(data, item, confident)
        except StatepathError as error:
            raise data.located(error, Stretch(0)) from None
        ends = np.zeros(0, int) if found.segmentation is None else found.segmentation.nonzero()[0]
        bed = BedWriter(stream, self.model, [record.name], np.zeros(1, np.int64))
        bed.write(letters, found.path, ends + 1, found.confidence if confident else None)

    def _lean_result(self, data: Source, item: Item, parts: set[str]) -> Result | None:
        """None for a short sequence, or for one with a fault, which a whole decoding places."""
        if count_steps(item["observations"]) > LONG and not isinstance(data, Fasta):
            with suppress(StatepathError):
                found = self._long_path(data, item, bool(parts))
                result = Result(found.path, found.score)
                if parts:
                    result.include, result.confidence = tuple(parts), np.empty(len(found.path))
                    for first, values in found.confidence:
                        result.confidence[first : first + len(values)] = values
                return result
        return None

    def _in_pieces(self, parts: set[str]) -> bool:
        """Whether a long sequence can be decoded in pieces, for these parts."""
        options = self.options
        others = self.remote, options.n_best, options.transcript, options.blank
        plain = options.algorithm == "viterbi" and all(other is None for other in others)
        return plain and parts <= {"confidence"}

    def _long_path(self, data: Source, item: Item, confident: bool) -> LongPath:
        done, total = 0, count_steps(item["observations"]) * (1 + 2 * confident)

        def on_read(count: int) -> None:
            nonlocal done
            done += count
            data.file.report(str(item.get("id", "")), done / total)

        return decode_long(
            self.model,
            item["observations"],
            item.get("allowed_states") or None,
            lenient=(self._fields([]) | data.options)["unknown_symbols"] == "missing",
            threads=self.threads,
            on_read=on_read,
        )

    def suffix(self, source: Path) -> str:
        """The ending that suits the output for this input."""
        own = ending(source)
        kind = self.options.to or self.layout.format or SUFFIXES.get(own)
        if kind in (None, "table", "conll"):
            return own
        return ".bed" if kind == "fasta" else f".{kind}"

    @cached_property
    def recipe(self) -> str:
        """All that an output depends on, besides its input."""
        mask = self.mask is not None and hashlib.sha256(self.mask.tobytes()).hexdigest()
        return repr((self.model.digest, self.options, self.layout, mask))

    @cached_property
    def reading(self) -> Reading:
        return Reading.of(self.model, skip_unknown=self.options.unknown_symbols == "missing")

    def decode(
        self,
        data: Source,
        sequences: Sequence[Item],
        parts: Iterable[str] = (),
        chosen: Sequence[int] | None = None,
        *,
        lean: bool = False,
    ) -> list[Result]:
        """Decode the `chosen` sequences, or all. The first error is raised, placed in the file.

        A `lean` result need only have the parts with a value for each step, in any type.
        """
        stretches = data.stretches(range(len(sequences)) if chosen is None else chosen)
        items = self.items(data, sequences, stretches)
        fields = self._fields(sorted(parts)) | data.options
        if data.file.limit is not None:
            self._admit(data.file, items, fields)
        decoder = self.remote or partial(decoders.decode_batch, self.model, threads=self.threads)
        lean = lean and data.shows is not None and self._in_pieces(set(parts))
        done = [self._lean_result(data, item, set(parts)) if lean else None for item in items]
        rest = [item for item, result in zip(items, done, strict=True) if not result]
        batches = (rest[first : first + BATCH] for first in range(0, len(rest), BATCH))
        answers = (answer for batch in batches for answer in decoder(batch, **fields))
        results = []
        for stretch, result in zip(stretches, done, strict=True):
            answer = result or next(answers)
            if isinstance(answer, StatepathError):
                raise data.located(answer, stretch)
            results.append(answer)
        if not data.cuts:
            return results
        groups = groupby(zip(stretches, results, strict=True), lambda pair: pair[0].sequence)
        return [gaps.whole(list(pairs), self.options.n_best or 0) for _, pairs in groups]

    def _fields(self, include: list[str]) -> dict[str, Any]:
        """The options of `decoders.decode`."""
        names = "algorithm", "n_best", "unknown_symbols", "arc_weights"
        fields = {name: getattr(self.options, name) for name in names} | {"include": include}
        if (blank := self.options.blank) is not None:
            fields["blank"] = state_of(blank, self.model)
        return fields

    def _admit(self, file: File, items: list[Item], fields: dict[str, Any]) -> None:
        work = cost.of_batch(self.model, parse(Options, fields), items, None)
        names = 3 * max(map(len, self.model.states or [""]))
        file.admit(work + Cost(0, (NUMBER_BYTES + names) * work.response_numbers))

    def items(
        self, data: Source, sequences: Sequence[Item], stretches: Sequence[Stretch]
    ) -> list[Item]:
        """Stretches of a file's sequences, as the `sequences` of a batch."""
        items = [self._item(sequences[stretch.sequence], stretch) for stretch in stretches]
        if self.options.transcript is None:
            return items
        if any(len(cut) > 1 for cut in data.cuts.values()):
            raise data.file.error("its clock has long gaps; to align it, give --gaps join")
        entries = transcripts(self.options.transcript, self.model, len(sequences))
        pairs = zip(items, stretches, strict=True)
        return [item | {"transcript": entries[stretch.sequence]} for item, stretch in pairs]

    def _item(self, sequence: Item, stretch: Stretch) -> Item:
        item = {"allowed_states": self._allowed} | sequence if self._allowed else sequence
        if stretch.stop is None:
            return item
        item = item | {"observations": stretch.of(item["observations"])}
        if self._allowed:
            length = count_steps(sequence["observations"])
            rows = {step + length * (step < 0): x for step, x in self._allowed.items()}
            if not all(0 <= row < length for row in rows):
                raise InvalidRequest(f"--allow: a sequence has only {length:,} steps")
            own = (row for row in rows if stretch.start <= row < stretch.stop)
            item["allowed_states"] = {stretch.step(row): rows[row] for row in own}
        return item

    @cached_property
    def _allowed(self) -> dict[int, list[str | int]]:
        """`allowed_states`. Where the model has no names, states are indices."""
        allowed: dict[int, list[str | int]] = {}
        for limit in self.options.allow or ():
            step, equals, states = (part.strip() for part in limit.partition("="))
            if not equals or not is_index(step.removeprefix("-")):
                raise InvalidRequest(f"--allow: write STEP=STATES, as 0=a,b, not {quoted(limit)}")
            own = [state_of(name, self.model) for name in split_names(states, ",", self.model)]
            allowed.setdefault(int(step), []).extend(own)
        return allowed

    def _parts(self, data: Source, to: str | None) -> set[str]:
        """What to compute, once it is certain that the output has room for it."""
        asked = set(commas(self.options.include))
        rooms = {None: data.shows, "npy": (), "json": None, "jsonl": None}
        room = rooms.get(to, STEP_PARTS)
        for part in sorted(asked) + ["alternatives"] * bool(self.options.n_best):
            if room is not None and part not in room:
                raise InvalidRequest(f"this output has no room for {part}; give --to json")
        if self.options.transcript is not None and (room is None or "segments" in room):
            asked.add("segments")
        return asked if to else asked.union(data.needs)


def _format_named(target: Path, data: Source) -> str | None:
    """The format that an output's name asks for, unless the answer in kind goes by that name."""
    suffix = ending(target)
    if suffix in (".csv", ".tsv") and data.answer_format in TYPED:
        return suffix[1:]
    kind = SUFFIXES.get(suffix)
    return kind if kind in ("json", "jsonl", "npy", *TYPED) else None
