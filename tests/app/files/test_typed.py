"""Parquet, Arrow and Excel, in and out."""

import gzip
import re
import zipfile
from datetime import date, datetime, time
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

from tests.support.command import output, refusal, run

TABLE = pl.DataFrame(
    {
        "date": [date(2024, 1, day) for day in (1, 2, 3)],
        "note": ["=1+1", "007", None],
        "flow": [1e-12, 50.123456789012, None],
        "rain": [50, 0, 0],
    }
)
STATES = ["low", "high", "high"]
READERS = {"parquet": pl.read_parquet, "arrow": pl.read_ipc, "xlsx": pl.read_excel}


@pytest.mark.parametrize("ending", READERS)
@pytest.mark.parametrize("source", ["parquet", "arrow"])
def test_columns_come_back_with_their_types(source, ending):
    (TABLE.write_parquet if source == "parquet" else TABLE.write_ipc)(f"in.{source}")
    output("decode", "flow.json", f"in.{source}", "-o", f"out.{ending}")
    expected = TABLE.with_columns(state=pl.Series(STATES))
    assert_frame_equal(READERS[ending](f"out.{ending}"), expected, check_exact=True)


def test_a_long_table_passes_through_in_blocks_and_in_its_order(monkeypatch):
    monkeypatch.setattr("app.files.tables.loading.BLOCK_CELLS", 1)
    monkeypatch.setattr("app.files.tables.cells.HELD_BYTES", 1)
    monkeypatch.setattr("app.files.tables.cells.PLAIN_BYTES", 2**16)
    row = pl.int_range(5000)
    high = row // 700 % 2
    table = pl.select(k=row % 3, flow=50 * high, rain=50 - 50 * high, more=pl.concat_list(row))
    table.write_parquet("in.parquet")
    output("decode", "flow.json", "in.parquet", "--sequence=k", "--reverse", "-o", "out.parquet")
    state = high.replace_strict({0: "low", 1: "high"})
    assert_frame_equal(pl.read_parquet("out.parquet"), table.with_columns(state=state))


def test_as_csv_every_digit_is_kept_and_text_is_no_formula():
    TABLE.write_parquet("in.parquet")
    packed = gzip.compress(Path("in.parquet").read_bytes())
    assert output("decode", "flow.json", "-", "--to", "csv", stdin=packed).splitlines()[1:] == [
        "2024-01-01,'=1+1,1e-12,50,low",
        "2024-01-02,007,50.123456789012,0,high",
        "2024-01-03,,,0,high",
    ]


def test_in_a_workbook_text_stays_text_and_numbers_are_numbers():
    texts = ["=1+1", "{=A1}", "http://a.example", "<r><t>&</t></r>", "007", "1234567890123456789"]
    rows = ["=a;flow;rain", *(f"{text};0,5;50" for text in texts)]
    output("decode", "flow.json", "-", "-o", "out.xlsx", stdin="\n".join(rows).encode())
    with zipfile.ZipFile("out.xlsx") as book:
        assert not re.search(b"<f[ >]|hyperlink", book.read("xl/worksheets/sheet1.xml"))
    assert pl.read_excel("out.xlsx").to_dict(as_series=False) == {
        "=a": texts,
        "flow": [0.5] * 6,
        "rain": [50] * 6,
        "state": ["low"] * 6,
    }


def workbook(rows):
    """The rows begin in the third row of the second sheet."""
    with xlsxwriter.Workbook("in.xlsx", {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        book.add_worksheet("About").write_column("A1", ["Notes", "none"])
        sheet = book.add_worksheet("Data")
        for number, row in enumerate(rows, 2):
            sheet.write_row(number, 0, row)


def test_a_sheet_with_a_title_a_blank_row_and_a_marker_among_its_numbers():
    times = [datetime(2024, 1, 1, hour) for hour in (1, 2, 3)]
    rows = [[times[0], 1.25e-12, 50], [], [times[1], "-", 0], [times[2], 50, 0]]
    workbook([["River"], [], ["time", "flow", "rain"], *rows])
    assert "(--sheet 'About'): has no column 'flow'" in refusal("decode", "flow.json", "in.xlsx")
    command = "decode", "flow.json", "in.xlsx", "--sheet", "Data", "--to", "csv"
    assert "in.xlsx, row 8: '-' in column 'flow' is not a number" in refusal(*command)
    _, out, err = run(*command, "--bad-rows", "missing")
    assert "row 8: '-' in column 'flow' is not a number; read as missing" in err
    assert out.splitlines()[1:] == [
        "2024-01-01T01:00:00,1.25e-12,50,low",
        "2024-01-01T02:00:00,-,0,high",
        "2024-01-01T03:00:00,50,0,high",
    ]


def test_a_log_may_be_a_workbook_and_its_slices_parquet():
    hour = datetime(2024, 1, 1, 10)
    workbook([["day", "start", "end", "sensor"], [hour.date(), time(10), time(10, 1), "door"]])
    output("events", "in.xlsx", "--sheet", "Data", "-o", "out.parquet")
    assert pl.read_parquet("out.parquet").select("time", "raw:door").rows() == [
        (hour, 1),
        (hour.replace(minute=1), 0),
    ]


@pytest.mark.parametrize(
    ("model", "text", "rows"),
    [
        ("unnamed", "[1]\n[40]\n", ["sequence,step,state", "0,0,low", "1,0,high"]),
        ("bases", ">=a\nAC\n", ["sequence,step,state", "'=a,0,low", "'=a,1,high"]),
        ("tags", "the DT\n\nx NN\n", ["sentence,word,pos,state", "0,the,DT,O", "1,x,NN,O"]),
    ],
)
def test_other_inputs_can_be_answered_as_a_table(model, text, rows):
    assert output("decode", f"{model}.json", "-", "--to=csv", stdin=text.encode()).split() == rows
