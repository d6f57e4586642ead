"""Which reader a file gets: by `--format`, else by its name, else by how it begins."""

import re
from collections.abc import Callable
from pathlib import Path

from app.files.access import File
from app.files.conll import Conll
from app.files.delimited import read_table
from app.files.documents import Json, JsonLines, Npy
from app.files.fasta import Fasta
from app.files.options import Format, Layout
from app.files.rows import TableSource
from app.files.source import Source

READERS: dict[Format, Callable[[File, Layout], Source]] = {
    "table": lambda file, layout: TableSource(read_table(file, layout), layout),
    "conll": Conll,
    "fasta": Fasta,
    "json": Json,
    "jsonl": JsonLines,
    "npy": Npy,
}

SUFFIXES: dict[str, Format] = {
    **dict.fromkeys((".csv", ".tsv", ".tab"), "table"),
    **dict.fromkeys((".conll", ".conllu", ".iob", ".bio"), "conll"),
    **dict.fromkeys((".fa", ".fasta", ".fna", ".faa", ".fas"), "fasta"),
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
    ".json": "json",
    ".npy": "npy",
}


def open_source(path: Path, layout: Layout) -> Source:
    file = File(path)
    kind = layout.format or SUFFIXES.get(file.suffix) or _by_content(file, layout)
    if kind not in ("table", "conll"):
        for option in ("columns", "sequence", "time", "reverse"):
            if getattr(layout, option):
                raise file.error(f"--{option} is for tables, and this is {kind}")
    return READERS[kind](file, layout)


def _by_content(file: File, layout: Layout) -> Format:
    if file.data.startswith(b"\x93NUMPY"):
        return "npy"
    text = file.text(layout.encoding)
    if re.match(r"\s*>", text):
        return "fasta"
    if re.match(r"\s*[\[{].*[\]}]\s*\n\s*[\[{]", text):
        return "jsonl"
    if re.match(r"\s*[\[{]", text):
        return "json"
    # Words in columns: spaces between them, or else tabs and a blank line between sentences.
    lines = [line for line in text[: 2**12].split("\n")[:-1] if line.strip()]
    widths = {len(line.split()) for line in lines}
    if len(widths) == 1 and widths != {1} and not re.search("[,;]", lines[0]):
        spaced = "\t" not in lines[0] or re.search(r"\S\s*\n\s*\n\s*\S", text[: 2**16])
        return "conll" if spaced and not layout.separator else "table"
    return "table"
