"""Which reader a file gets: by `--format`, else by its name, else by how it begins."""

import re

from app.files.access import OLD_WORKBOOKS, File
from app.files.options import Dialect, Format, Layout
from app.files.sources.arrays import ArraySource
from app.files.sources.conll import Conll
from app.files.sources.documents import read_json, read_json_lines
from app.files.sources.fasta import Fasta
from app.files.sources.rows import TableSource
from app.files.sources.source import Source
from app.files.tables.delimited import is_spaced, read_delimited
from app.files.tables.saving import TYPED
from app.files.tables.table import Table
from app.files.tables.typed import read_typed
from decoders import InvalidRequest
from decoders.common.arrays import Array

SUFFIXES: dict[str, Format] = {
    **dict.fromkeys((".csv", ".tsv", ".tab"), "table"),
    **dict.fromkeys((".conll", ".conllu", ".iob", ".bio"), "conll"),
    **dict.fromkeys((".fa", ".fasta", ".fna", ".faa", ".fas"), "fasta"),
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".arrow", ".arrows", ".feather", ".ipc"), "arrow"),
    **dict.fromkeys((".xlsx", ".xlsm"), "xlsx"),
    ".json": "json",
    ".npy": "npy",
}
SIGNATURES: dict[bytes, Format] = {
    b"\x93NUMPY": "npy",
    b"PAR1\x15": "parquet",
    b"ARROW1\0": "arrow",
    b"\xff\xff\xff\xff": "arrow",
    b"PK\x03\x04": "xlsx",
}
# The options that only some formats have a use for.
TABLES = ("table", "conll", *TYPED)
FORMATS_OF = {
    **dict.fromkeys(("columns", "sequence", "time", "reverse", "missing"), TABLES),
    "sheet": ("xlsx",),
    **dict.fromkeys(("lengths", "mask"), ("npy",)),
}


def open_source(file: File, layout: Layout, mask: Array | None = None) -> Source:
    """`mask` marks the steps of a padded array."""
    kind = format_of(file, layout)
    given = vars(layout) | {"mask": mask is not None}
    for option, formats in FORMATS_OF.items():
        if given[option] and kind not in formats:
            users = "tables" if formats == TABLES else f".{formats[0]} files"
            raise file.error(f"--{option} is for {users}, and this is {kind}")
    match kind:
        case "conll":
            return Conll(file, layout)
        case "fasta":
            return Fasta(file, layout)
        case "json":
            return read_json(file, layout.encoding)
        case "jsonl":
            return read_json_lines(file, layout.encoding)
        case "npy":
            return ArraySource(file, layout, mask)
    return TableSource(read_table(file, layout, kind), layout, kind)


def read_table(file: File, dialect: Dialect, kind: str) -> Table:
    if dialect.bad_rows not in ("error", dialect.cure):
        raise InvalidRequest(f"--bad-rows takes error or {dialect.cure} here")
    return read_typed(file, dialect, kind) if kind in TYPED else read_delimited(file, dialect)


def format_of(file: File, layout: Layout) -> Format:
    return layout.format or signed_format(file) or SUFFIXES.get(file.suffix) or _guess(file, layout)


def signed_format(file: File) -> Format | None:
    """The format of a binary file, whatever its name."""
    if file.suffix in OLD_WORKBOOKS or file.head.startswith(b"\xd0\xcf\x11\xe0"):
        raise file.error("is a kind of workbook that cannot be read; save it as .xlsx or CSV")
    return next((kind for start, kind in SIGNATURES.items() if file.head.startswith(start)), None)


def _guess(file: File, layout: Layout) -> Format:
    text = next(file.pieces(layout.encoding, 2**16, whole_lines=False), "")
    if re.match(r"\s*(;.*\n\s*)*+>", text):
        return "fasta"
    if re.match(r"\s*[\[{]", text):
        # The first line of JSON Lines is whole, and another follows it.
        text = file.text(layout.encoding)
        return "jsonl" if re.match(r"\s*+[\[{].*[\]}]\s*\n\s*+[\[{]", text) else "json"
    # Words in columns: spaces between them, or else tabs and a blank line between sentences.
    lines = [line for line in text[: 2**12].split("\n")[:-1] if line.strip()]
    if any(re.fullmatch(r"1(\t[^\t]+){9}", line) for line in lines) and lines[0][0] in "#1":
        return "conll"
    lines = [line for line in lines if not line.startswith(("#", "-DOCSTART-"))]
    if lines and not layout.separator and not re.search("[,;]", lines[0]) and not is_spaced(text):
        tabbed = "\t" in lines[0]
        widths = {len(re.findall(r"[^ \t]+", line)) for line in lines}
        parted = not tabbed or re.search(r"\S[ \t]*\n[ \t]*\n\s*\S", text)
        if len(widths) == 1 and widths != {1} and parted:
            return "conll"
    return "table"
