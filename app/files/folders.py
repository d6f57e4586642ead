"""Many input files, each decoded into a folder of outputs, so that a rerun does only the rest."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple
from uuid import uuid4

from app.files.access import STANDARD, unpacked
from app.files.decoding import FileDecoder
from decoders import InvalidRequest, StatepathError

# Inside the output folder: drafts, and for each finished output a receipt and its input's path.
RECEIPTS = ".statepath"


class Task(NamedTuple):
    source: Path
    target: Path


class TaskOutcome(NamedTuple):
    status: Literal["decoded", "skipped", "failed"]
    message: str = ""
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class OutputFolder:
    """It can be pickled, and tasks can be run anywhere, at once and more than once."""

    job: FileDecoder
    folder: Path

    def plan(self, sources: Sequence[Path]) -> list[Task]:
        """Outputs mirror the inputs' paths below the folder that holds them all."""
        if STANDARD in sources:
            raise InvalidRequest("--output-dir needs files, not standard input")
        for folder in filter(Path.is_dir, sources):
            raise InvalidRequest(f"{folder} is a folder; name its files, as {folder / '*.csv'}")
        paths = dict.fromkeys(Path(os.path.normpath(source.absolute())) for source in sources)
        root = os.path.commonpath([path.parent for path in paths])
        tasks = [Task(path, self.folder / self._name(path.relative_to(root))) for path in paths]

        inputs, writers = {path.resolve() for path in paths}, dict[Path, Path]()
        for source, target in tasks:
            if target.resolve() in inputs:
                raise InvalidRequest(f"{target} is an input; choose another --output-dir")
            if (rival := writers.setdefault(target, source)) != source:
                raise InvalidRequest(f"{rival} and {source} would both be written to {target}")
        return tasks

    def run(self, task: Task) -> TaskOutcome:
        """A bad file fails alone."""
        try:
            return self._decode(*task)
        except StatepathError as error:
            return TaskOutcome("failed", str(error))
        except OSError as error:
            return TaskOutcome(
                "failed", f"{error.filename or task.source}: {error.strerror or error}"
            )

    def _decode(self, source: Path, target: Path) -> TaskOutcome:
        origin = self.job.recipe + checksum(source)
        if target.is_file() and self._receipt(origin, target).exists():
            return TaskOutcome("skipped")
        # A worker that is killed leaves its draft out of the way of whoever reads the outputs.
        draft = self.folder / RECEIPTS / f"{uuid4().hex}{target.suffix}"
        for folder in draft.parent, target.parent:
            folder.mkdir(parents=True, exist_ok=True)
        self._claim(source, target)
        notes = self.job(source, draft)
        self._receipt(origin, draft).touch()
        draft.replace(target)
        return TaskOutcome("decoded", notes=notes)

    def _claim(self, source: Path, target: Path) -> None:
        """An output belongs to the input that it was made from, and no other may replace it."""
        name = hashlib.sha256(os.fsencode(target.relative_to(self.folder))).hexdigest()
        record = self.folder / RECEIPTS / f"{name}.input"
        source = source.parent.resolve() / source.name
        if target.exists() and record.exists():
            owner = Path(os.path.normpath(self.folder.resolve() / os.fsdecode(record.read_bytes())))
            if unpacked(owner) != unpacked(source):
                advice = "choose another --output-dir, or give both inputs in one command"
                raise InvalidRequest(f"{source}: {target} holds the result of {owner}; {advice}")
        # The path is relative, so that the inputs and the outputs can move together.
        record.write_bytes(os.fsencode(os.path.relpath(source, self.folder.resolve())))

    def _receipt(self, origin: str, output: Path) -> Path:
        """Says that this model and these options made these very bytes from this very input."""
        facts = origin + output.suffix + checksum(output)
        return self.folder / RECEIPTS / hashlib.sha256(os.fsencode(facts)).hexdigest()

    def _name(self, source: Path) -> Path:
        return source.with_name(unpacked(source).name).with_suffix(self.job.suffix(source))


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
