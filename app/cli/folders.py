"""`statepath decode --output-dir`: many files, here or on a Dask cluster."""

import pickle
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from app.cli.terminal import printable, progress, tell
from app.files.decoding import FileDecoder
from app.files.folders import OutputFolder, Task, TaskOutcome
from decoders import InvalidRequest

CONNECT_SECONDS = 10


def decode_corpus(
    job: FileDecoder, sources: Sequence[Path], folder: Path, scheduler: str | None
) -> None:
    corpus = OutputFolder(job, folder.absolute())
    tasks = corpus.plan(sources)
    outcomes = on_cluster(corpus, tasks, scheduler) if scheduler else map(corpus.run, tasks)
    counts = Counter(decoded=0, skipped=0, failed=0)
    with progress("Decoding") as advance:
        for outcome in outcomes:
            counts[outcome.status] += 1
            advance(f"{counts.total()} of {len(tasks)}", counts.total() / len(tasks))
            tell(outcome.notes)
            if outcome.message:
                print(printable(f"error: {outcome.message}"), file=sys.stderr)
    print(", ".join(f"{count} {status}" for status, count in counts.items()), file=sys.stderr)
    if counts["failed"]:
        sys.exit(1)


def on_cluster(
    corpus: OutputFolder, tasks: Sequence[Task], scheduler: str
) -> Iterator[TaskOutcome]:
    """Dask places the tasks, and runs those of a lost worker again elsewhere."""
    if corpus.job.remote:
        raise InvalidRequest("give --scheduler or --url, not both")
    try:
        from distributed import Client, as_completed
    except ImportError:
        raise InvalidRequest("--scheduler needs Dask: install statepath's dask extra") from None
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS)
    except (OSError, ValueError, TypeError) as error:
        raise InvalidRequest(f"--scheduler: {error}") from None

    with client:
        # The model is sent once, as a task: scattered data would be lost with its workers.
        shared = client.submit(pickle.loads, pickle.dumps(corpus))
        futures = client.map(OutputFolder.run, [shared] * len(tasks), tasks, pure=False)
        sources = {future: task.source for future, task in zip(futures, tasks, strict=True)}
        for future in as_completed(sources):
            try:
                yield future.result()
            except Exception as error:  # The cluster's own, as when a file kills every worker.
                yield TaskOutcome("failed", f"{sources[future]}: {type(error).__name__}: {error}")
