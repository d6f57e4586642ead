"""Files are written whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4


@contextmanager
def write_whole(target: Path) -> Iterator[Path]:
    """A path to write to, which replaces `target` once the block has ended without an error."""
    if target.exists() and not target.is_file():  # a pipe or a device cannot be replaced
        yield target
        return
    real = target.resolve()
    draft = real.with_name(f".{uuid4().hex}{real.suffix}")
    try:
        draft.touch()
    except OSError as fault:
        raise OSError(fault.errno, fault.strerror, str(target)) from None
    try:
        if real.exists():
            shutil.copymode(real, draft)
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(real)
    finally:
        draft.unlink(missing_ok=True)
