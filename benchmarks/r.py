"""Peers in R, called in one running process so that its start-up is not timed.

`Rscript` is taken from the variable RSCRIPT, or else from the path.
"""

import os
import shutil
import subprocess
from typing import Self

import numpy as np

from decoders.common.arrays import Floats

RSCRIPT = os.environ.get("RSCRIPT") or shutil.which("Rscript")
# Each line is a program. What it prints is dropped, and its value comes back as a line of numbers.
SERVER = """
input <- file("stdin", "r")
while (length(line <- readLines(input, 1))) {
    capture.output(value <- eval(parse(text = gsub("\\t", "\\n", line)), globalenv()))
    cat(format(as.numeric(value), digits = 17), "\\n")
    flush(stdout())
}
"""


def has_package(name: str) -> bool:
    if not RSCRIPT:
        return False
    return not subprocess.run([RSCRIPT, "-e", f"library({name})"], capture_output=True).returncode


class RSession:
    def __init__(self, package: str) -> None:
        program = f"suppressMessages(library({package}))" + SERVER.replace("\\", "\\\\")
        self.process = subprocess.Popen(
            [str(RSCRIPT), "-e", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def numbers(self, code: str) -> Floats:
        """The value of the code's last expression."""
        assert self.process.stdin
        assert self.process.stdout
        print(code.replace("\n", "\t"), file=self.process.stdin, flush=True)
        return np.array(self.process.stdout.readline().split(), float)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()
