"""A file in memory, as a service has it."""

import gzip
import io
import json
import zipfile
from dataclasses import fields
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter
from scipy.stats import poisson

import decoders
from app.files.access import BadFile, File
from app.files.jobs import decode_file, fit_file, preview_file
from app.files.options import DecodeOptions, FitOptions, Layout
from app.files.query import from_query
from tests.support.command import output

TABLE = pl.DataFrame({"site": ["a", "b", "c"], "flow": [0.25, 50, 49], "rain": [50, 0, None]})
LIMIT = 2**24


def saved(write, **options):
    write(stream := io.BytesIO(), **options)
    return stream.getvalue()


FILES = {
    "x.csv": saved(TABLE.write_csv, separator=";", decimal_comma=True),
    "x.csv.bgz": gzip.compress(b"flow,rain\n0,50\n") + gzip.compress(b"50,0\n"),
    "x.parquet": saved(TABLE.write_parquet),
    "x.arrow": saved(TABLE.write_ipc_stream, compression="zstd"),
    "x.xlsx": saved(TABLE.write_excel),
    "x.jsonl": b"[[0, 50]]\n[[50, 0]]\n",
}


def answer(data, *query):
    file = File("the file", data, limit=LIMIT)
    options = from_query(query, Layout, DecodeOptions)
    return decode_file(file, decoders.load("flow.json"), *options)


@pytest.mark.parametrize("name", FILES)
def test_bytes_without_a_name_get_the_answer_of_the_command_line(name):
    Path(name).write_bytes(FILES[name])
    found = answer(FILES[name], ("include", "confidence"))
    output("decode", "flow.json", name, "--include", "confidence", "-o", f"out{found.suffix}")
    assert found.suffix == Path(name).suffixes[0]
    assert b"".join(found.pieces) == Path(f"out{found.suffix}").read_bytes()


def test_a_fit_is_that_of_the_command_line():
    table = b"x,k\n1,a\n2,a\n9,b\n.,b\n7,b\n"
    options = from_query([("labels", "k"), ("emission", "poisson")], Layout, FitOptions)
    model = fit_file(File("x", table, limit=LIMIT), *options).fit.model
    printed = output("fit", "-", "--labels", "k", "--emission", "poisson", stdin=table)
    assert model.document() == json.loads(printed)


def test_the_laws_of_a_fit_add_up_to_its_data():
    table = b"n,cover,k\n1,open,a\n2,open,a\n9,wood,b\n8,open,b\n"
    query = [("emission", "n=poisson"), ("emission", "cover=categorical"), ("pseudocount", "0")]
    options = from_query([*query, ("labels", "k")], Layout, FitOptions)
    counts, cover = fit_file(File("x", table), *options).laws()
    assert counts["data"] == [0.25, 0.25, 0, 0, 0, 0, 0, 0.25, 0.25]
    assert counts["states"][1] == pytest.approx(poisson(8.5).pmf(range(1, 10)) / 2)
    assert (cover["levels"], cover["data"]) == (["open", "wood"], [0.75, 0.25])
    assert cover["states"] == [pytest.approx([0.5, 0]), pytest.approx([0.25, 0.25])]


def test_a_preview_suggests_a_family_for_each_column():
    rows = ["2024-01-01;fox;1,5;3;on", "2024-01-02;fox;-2;0;off", "2024-01-03;owl;;7;on"]
    table = "\n".join(["when;animal;x;n;lit", *rows, "2024-01-04;owl;4;1;on"]).encode()
    preview = preview_file(File("x", table), Layout())
    assert (preview["format"], preview["rows"]) == ("table", 4)
    assert [(c["name"], c["family"], c["like_id"]) for c in preview["columns"]] == [
        ("when", None, False),
        ("animal", "categorical", True),
        ("x", "gaussian", False),
        ("n", "poisson", False),
        ("lit", "bernoulli", False),
    ]


def far_cell():
    """Readers hold every cell up to the last."""
    with xlsxwriter.Workbook(stream := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "flow")
        sheet.write("XFD1048576", 1)
    return stream.getvalue()


def padded_workbook():
    stream = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(FILES["x.xlsx"])) as source,
        zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as target,
    ):
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b">b<", b">" + b"b" * 2 * LIMIT + b"<"))
    return stream.getvalue()


def repeated(value, count):
    return pl.select(flow=pl.repeat(value, count))


@pytest.mark.parametrize(
    "make",
    [
        lambda: gzip.compress(b"1\n" * 2**20) * 1000,
        lambda: saved(repeated(0, 10**7).write_parquet),
        lambda: saved(repeated("x" * 10**5, 10**5).cast(pl.Categorical).write_ipc),
        far_cell,
        padded_workbook,
    ],
)
def test_a_small_file_that_unpacks_past_the_limit_is_refused(make):
    data = make()
    assert len(data) < LIMIT / 4
    with pytest.raises(decoders.TooLarge, match="unpacks past the limit of 16,777,216 bytes"):
        answer(data)


def test_a_damaged_file_is_named_as_such():
    with pytest.raises(BadFile, match="the file: cannot be read as parquet"):
        answer(FILES["x.parquet"][:-20])


def test_rows_that_would_be_filled_up_are_admitted_first():
    def admit(cost):
        if cost.bytes > 2**28:
            raise decoders.TooLarge("no room")

    table = ",".join(f"c{i}" for i in range(10**4)) + "\n" + "1\n" * 10**5
    with pytest.raises(decoders.TooLarge, match="no room"):
        preview_file(File("x.csv", table.encode(), limit=LIMIT, admit=admit), Layout())


def test_a_query_is_read_as_the_command_line_is():
    pairs = [("n-best", "2"), ("columns", "a"), ("columns", "b"), ("reverse", ""), ("time", "")]
    assert from_query(pairs, Layout, DecodeOptions) == (
        Layout(columns=["a", "b"], reverse=True, time=""),
        DecodeOptions(n_best=2),
    )


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ([("start", "model.json")], "no option 'start'"),
        ([("colums", "a")], "did you mean 'columns'"),
        ([("seed", "x")], "/seed: "),
        ([("gaps", "join"), ("gaps", "fill")], "only once"),
    ],
)
def test_a_bad_query_is_refused(pairs, message):
    with pytest.raises(decoders.InvalidRequest, match=message):
        from_query(pairs, Layout, FitOptions)


def test_no_option_is_a_path():
    groups = Layout, DecodeOptions, FitOptions
    assert not [field for group in groups for field in fields(group) if "Path" in str(field.type)]
