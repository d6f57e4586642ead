from pathlib import Path

import numpy as np
import polars as pl
import pytest

from app.files.access import BadFile, File
from app.files.options import Layout
from app.files.tables.delimited import read_delimited

CLEAN = "year,flow,rain\n1900,1.5,7\n1901,,8\n1902,-2000.25,9\n"

SAVED_FORMS = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "semicolons": CLEAN.replace(",", ";"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "Excel's separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "header case and spaces": CLEAN.replace("flow", " FLOW ").replace(",", " , "),
    "another order": "rain,flow,year\n7,1.5,1900\n8,,1901\n9,-2000.25,1902\n",
    "title": "River, upper reach\n\n" + CLEAN,
    "title padded by a spreadsheet": "River,,\n,,\n" + CLEAN,
    "notes as wide as the table": "Station,Upper reach,12\nExported,2024-01-31,x\n\n" + CLEAN,
    "group names above the header": ",measured,\n" + CLEAN,
    "blank rows": CLEAN.replace("\n1901", "\n\n  \n,,\n1901") + ",,\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "quotes": '"year","flow"\n"1900","1,5"\n"1901",""\n"1902","-2000,25"\n',
    "an unnamed index": ",flow\n0,1.5\n1,NA\n2,-2.00025e3\n",
    "an unnamed column": "site,,flow\nx,1,1.5\nx,2,\nx,3,-2000.25\n",
    "one column": "flow\n1.5\n\n-2000.25\n\n",
    "one column below a title": "River\n\nflow\n1.5\nnan\n-2000.25\n",
    "a point for a missing number": CLEAN.replace(",,", ",.,"),
    "typeset numbers": CLEAN.replace("-2000", "\u22122\u202f000"),
    "a rule of dashes": CLEAN.replace("\n", "\n----\t----\t----\n", 1).replace(",", "\t"),
    "three header rows": "Price,flow,rain\nTicker,Z,Z\nyear,,\n" + CLEAN.partition("\n")[2],
    "spaces and a rule": "year flow\n---- ----\n1900  1.5\n1901   NA\n1902 -2000.25\n",
    "rules all round": "=====\nn flow\n=====\n1 1.5\n2 NA\n3 -2000.25\n=====\n",
    "a title above an unnamed index": "River,\n,flow\n0,1.5\n1,\n2,-2000.25\n",
    "NumPy's header": "# by a script\n# year flow\n1900 1.5\n1901 nan\n1902 -2000.25\n",
    "R's row numbers": '"flow"\t"rain"\n"1"\t1.5\t7\n"2"\tNA\t8\n"3"\t-2000.25\t9\n',
    "seventy comments": "# a note\n" * 70 + CLEAN,
    "comments wider than the table": "# a, b, c, d\n# since, 1900, or, so\n" + CLEAN,
    "separators after the rows alone": "n,flow\n1,1.5,\n2,,\n3,-2000.25,\n",
    "a second file appended": CLEAN.replace("1901", "\ufeffyear,flow,rain\n1901"),
    "a second table below": "site,flow\na,1.5\n\nsite,flow\nb,\nc,-2000.25\n",
    "commas between thousands": CLEAN.replace("-2000.25", '"-2,000.25"'),
    "points between thousands": "n;flow\n1;1,5\n2;\n3;-2.000,25\n",
    "units": "n,flow\n1,1.5 m3/s\n2,NA\n3,-2000.25m3/s\n",
    "a currency": 'n,flow\n1,$1.50\n2,\n3,"-$2,000.25"\n',
    "percentages": "n,flow\n1,150%\n2,\n3,-200025 %\n",
    "a header that begins like zlib": CLEAN.replace("year", "x^2"),
}


@pytest.fixture(params=["whole", "a row at a time"])
def read(request, monkeypatch):
    if request.param != "whole":
        monkeypatch.setattr("app.files.tables.delimited.block_rows", lambda width: 1)
        monkeypatch.setattr("app.files.tables.cells.HELD_BYTES", 1)

    def read(content, **dialect):
        Path("t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        table = read_delimited(File.at(Path("t.csv")), Layout(**dialect))
        return pl.Series(table.matrix([table.find("flow")])[:, 0], nan_to_null=True).to_list()

    return read


@pytest.mark.parametrize("content", SAVED_FORMS.values(), ids=SAVED_FORMS)
def test_a_saved_form_reads_as_the_clean_one(read, content):
    assert read(content) == [1.5, None, -2000.25]


def test_spaces_part_words_from_numbers_unless_the_name_promises_commas():
    text = b"The upper river\nsite flow\na 1.5\nb NA\nc -2000.25\n"
    flow = read_delimited(File("t.txt", text), Layout()).matrix([1])
    np.testing.assert_array_equal(flow, [[1.5], [np.nan], [-2000.25]])
    stages = read_delimited(File("t.csv", b"sleep stage\nStage 1\nStage 2\n"), Layout())
    assert stages.text(stages.find("sleep stage")).to_list() == ["Stage 1", "Stage 2"]


@pytest.mark.parametrize(
    ("content", "dialect", "values"),
    [
        ("flow,é\n1.5,x\n".encode("utf-16"), {"encoding": "utf-16"}, [1.5]),
        ("flow,é\n1.5,x\n".encode("cp1252"), {"encoding": "cp1252"}, [1.5]),
        ("1,2\n3,4\n", {"header": "n,flow"}, [2, 4]),
        ("n|flow\n1|2\n", {"separator": "|"}, [2]),
        ("flow\n1,5\n2,25\n", {"separator": ";"}, [1.5, 2.25]),
        ("n;flow\n1;1.120\n", {"decimal": "."}, [1.12]),
        ("n\tflow\n1\t1,120\n", {"decimal": ","}, [1.12]),
        ("n;flow\n1;0.120\n2;1.120\n", {}, [0.12, 1.12]),
        ("n,flow\n1,TRUE\n2,off\n", {}, [1, 0]),
        ("n,flow\n1,-999.0\n2,?\n3,4\n", {"missing": ["-999,?"]}, [None, None, 4]),
        ("n,flow\n1,x\n2\n3,4\n", {"bad_rows": "missing"}, [None, None, 4]),
        ("n  flow\n1    2\n", {}, [2]),
        ("Flow,flow\n1,2\n", {}, [2]),
        ("site,flow,\n" + "a,1,\n" * 30 + "b,2,a remark\n" * 40, {}, [1] * 30 + [2] * 40),
        ("site,flow,\n" + "a,1,\n" * 30 + "b,2,7\n" * 40, {}, [1] * 30 + [2] * 40),
        ("n,flow\n1,Y\n2,N\n", {}, [1, 0]),
        ('n,flow\n1,"1,120,500"\n2,"1,120"\n', {"decimal": "."}, [1120500, 1120]),
        ("n;flow\n1;1.120\n", {"decimal": ","}, [1120]),
        ("n,flow\n1,1e3\n2,NA\n3,2e3\n", {}, [1000, None, 2000]),
        ("site,flow\na,1\n\nb,?\nc,2\n", {"missing": ["?"]}, [1, None, 2]),
    ],
)
def test_what_an_option_or_the_cells_settle(read, content, dialect, values):
    assert read(content, **dialect) == values


@pytest.mark.parametrize(
    ("last", "dtype"), [("7", np.int8), ("NA", np.float32), ("300", np.float32), ("0.1", float)]
)
def test_a_long_table_holds_its_numbers_exactly_in_the_narrowest_type(monkeypatch, last, dtype):
    monkeypatch.setattr("app.files.tables.table.LONG", 0)
    monkeypatch.setattr("app.files.tables.delimited.block_rows", lambda width: 1)
    table = read_delimited(File("t.csv", f"a,b\n1,-2\n3,4\n5,{last}\n".encode()), Layout())
    expected = np.array([[1, -2], [3, 4], [5, float(last.replace("NA", "nan"))]], dtype)
    np.testing.assert_array_equal(table.matrix([0, 1]), expected, strict=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "t.csv: is empty"),
        ("n,flow\n", "t.csv: has no rows"),
        ("n,flux\n1,2\n", "no column 'flow', only 'n', 'flux'"),
        ("flow,flow\n1,2\n", "more than one column 'flow'"),
        ("1,2\n3,4\n", "line 1: holds figures in place of column names"),
        ("flow\n1,5\n2,5\n", "line 2: .* give --separator ';'"),
        ("Title\n\nn,flow\n1,2\n\n2,about 3\n", "line 6: 'about 3' in column 'flow' is not a n"),
        ('n,flow\n"a\nb",2\n2,#DIV/0!\n', "line 4: '#DIV/0!'"),
        ("flow\n1\n" + "x\n" * 8, r"line 3: .* lines 4, 5, 6, 7, 8 and 2 more\); .* --bad-rows"),
        ("flow\nx\ny\n", r"line 2: 'x' in column 'flow' is not a number \(see also line 3\)$"),
        ('n,flow\n1,"1,120,500"\n', "between thousands; give --decimal '.' if so"),
        ("n,flow\n1,5k\n2,7k\n3,950\n", "line 4: '950' in column 'flow' is not a number in 'k'"),
        ("n,flow\n1,950\n2,870\n3,5k\n", "line 4: '5k' in column 'flow' is not a number;"),
        ("n,flow\n1,9\n2,8\n3,off\n", "line 4: 'off' in column 'flow' is not a number"),
        ("n\tflow\n1,5\t1.120\n", "line 2: '1.120' .* thousands"),
        ("n  flow  x\n1  2     3\n2        3\n3  2     3\n", "line 3: .* write NA"),
        ("2024-01-01,NA\n2024-01-02,1\n", "line 1: holds figures"),
        ("north,2,5\nsouth,40,3\n", "line 1: holds figures"),
        ("Gauge,Upper\nday,flow\n1,2\n", "remove the title above it"),
        ("n,flow\n,m3/s\n1,2\n", "line 2: 'm3/s'"),
        ("n;flow\n1;980\n2;1.120\n", r"line 3: '1.120' .* thousands; .* --decimal '\.'"),
        ('n,flow\n1,"1,120"\n', "line 2: '1,120' .* thousands; .* --decimal ','"),
        ("n;flow\n1;1,5\n2;2.5\n", "line 3: '2.5' .* decimal mark ','"),
        ("n,flow\n1,2\n2,2\n3,2,5\n", "line 4: has 3 cells and the header 2"),
        ("n,flow\n1,\n2,2\n\nSource: a gauge\n", "line 5: has only 1 of the header's 2 cells"),
        ('n,flow\n1,2\n5" pipe,2\n3,4\n', "line 3: has a stray quotation mark"),
        ('n\tflow\nx\t1\n"\t2\ny\t3\n"\t4\n', "line 3: .* runs over several rows"),
        ('n,flow\n1,2\n"open,2\n3,4\n', "line 3: has a stray quotation mark"),
        ("n,flow\n1,2\né,3\n".encode("cp1252"), "line 3: is not utf-8 text; name its --encoding"),
        ("n,flow\n1,2\n".encode("utf-16-le"), "line 1: holds a NUL"),
    ],
)
def test_what_is_unclear_is_refused_with_its_line_and_cause(read, content, message):
    with pytest.raises(BadFile, match=message):
        read(content)
