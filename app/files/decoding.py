"""Decoding one input file to one output file."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import decoders
from app.files.access import ending, writing
from app.files.answers import write_json, write_json_lines, write_npy
from app.files.formats import SUFFIXES, open_source
from app.files.options import AnswerFormat, Layout
from app.files.source import Item, Reading, Source
from decoders import InvalidRequest, Model, Result, StatepathError

OUTPUTS: dict[str, AnswerFormat] = {".json": "json", ".jsonl": "jsonl", ".npy": "npy"}

# Takes the sequences and the options of `decoders.decode_batch`, for a model that it knows.
Decoder = Callable[..., Iterable[Result | StatepathError]]


@dataclass(frozen=True)
class FileDecoder:
    """All that a decoding needs but its files. It can be pickled and called in another process.

    `options` are those of `decoders.decode`. `remote` decodes elsewhere, in place of the library.
    """

    model: Model
    options: dict[str, Any] = field(default_factory=dict)
    layout: Layout = field(default_factory=Layout)
    to: AnswerFormat | None = None
    remote: Decoder | None = None
    allowed_states: dict[str, list[str | int]] | None = None  # for each sequence alike

    def __call__(self, source: Path, target: Path, plot: Path | None = None) -> None:
        """Decode `source`. `target` is written whole or not at all."""
        data = open_source(source, self.layout)
        to = self.to or OUTPUTS.get(ending(target))
        parts = self._parts(data, to)
        sequences = data.sequences(self.reading)
        results = self.decode(data, sequences, parts | {"confidence"} if plot else parts)
        if plot:
            from app.files.plot import draw

            draw(plot, data, self.reading, sequences, self.model, results)
            for result in results:
                result.include = tuple(part for part in result.include if part in parts)

        ids = [sequence.get("id") for sequence in sequences]
        with writing(target) as stream:
            match to:
                case "json":
                    write_json(stream, self.model, results, ids, data.batch)
                case "jsonl":
                    write_json_lines(stream, self.model, results, ids)
                case "npy":
                    write_npy(stream, results, data.batch)
                case None:
                    data.write(stream, self.model, results)

    def suffix(self, source: Path) -> str:
        """The ending that suits the output for this input."""
        own = ending(source)
        kind = self.to or self.layout.format or SUFFIXES.get(own)
        if kind in OUTPUTS.values():
            return f".{kind}"
        return ".bed" if kind == "fasta" else own

    @property
    def recipe(self) -> str:
        """All that an output depends on, besides its input."""
        return repr((self.model.digest, self.options, self.layout, self.to, self.allowed_states))

    @property
    def reading(self) -> Reading:
        return Reading.of(self.model, skip_unknown=self.options.get("unknown_symbols") == "missing")

    def decode(
        self,
        data: Source,
        sequences: Sequence[Item],
        parts: Iterable[str] = (),
        chosen: Sequence[int] | None = None,
    ) -> list[Result]:
        """Decode the `chosen` sequences, or all. The first error is raised, placed in the file."""
        chosen = range(len(sequences)) if chosen is None else chosen
        limits = {"allowed_states": self.allowed_states} if self.allowed_states else {}
        decoder = self.remote or partial(decoders.decode_batch, self.model)
        options = self.options | data.options | {"include": sorted(parts)}
        answers = decoder([limits | sequences[i] for i in chosen], **options)
        results = []
        for i, answer in zip(chosen, answers, strict=True):
            if isinstance(answer, StatepathError):
                raise data.located(answer, i)
            results.append(answer)
        return results

    def _parts(self, data: Source, to: AnswerFormat | None) -> set[str]:
        """What to compute, once it is certain that the output has room for it."""
        asked = set(self.options.get("include") or ())
        room = {None: data.shows, "npy": ()}.get(to)
        for part in sorted(asked) + ["alternatives"] * bool(self.options.get("n_best")):
            if room is not None and part not in room:
                raise InvalidRequest(f"this output has no room for {part}; give --to json")
        return asked if to else asked.union(data.needs)
