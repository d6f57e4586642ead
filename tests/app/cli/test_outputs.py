import gzip
import json
from pathlib import Path

import pytest

from tests.support.command import output, refusal

FIT = "fit in.csv --emission gaussian --columns flow --n-states 1"


@pytest.fixture(autouse=True)
def table(folder):
    Path("in.csv").write_text("flow,rain\n0,50\n50,0\n")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("decode flow.json in.csv -o in.csv", "in.csv is also an input"),
        ("decode flow.json in.csv -o flow.json", "flow.json is also an input"),
        ("decode flow.json in.csv -o link.csv", "link.csv is also an input"),
        ("decode flow.json in.csv -o a.png --plot a.png", "a.png is also another output"),
        ("decode flow.json in.csv -o a.xls", "workbooks cannot be written"),
        (f"{FIT} -o in.csv", "in.csv is also an input"),
        (f"{FIT} -o a.json --report a.json", "a.json is also another output"),
        (f"{FIT} -o a.json --report absent/a.json", "absent/a.json: No such file"),
        ("events in.csv -o in.csv", "in.csv is also an input"),
        ("import in.csv -o in.csv", "in.csv is also an input"),
    ],
)
def test_a_wrong_output_is_refused_and_no_file_changes(command, cause):
    Path("link.csv").symlink_to("in.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in refusal(*command.split())
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_name_that_ends_in_gz_is_packed():
    for name in ("out.csv.gz", "out.json.gz"):
        output("decode", "flow.json", "in.csv", "-o", name)
    table, document = (gzip.decompress(Path(f"out.{x}.gz").read_bytes()) for x in ("csv", "json"))
    assert table == b"flow,rain,state\n0,50,low\n50,0,high\n"
    assert json.loads(document)["path"] == ["low", "high"]


def test_packed_indices_are_plotted_as_their_symbols_are():
    pictures = []
    for steps in (["dry", "dryish"], {"dtype": "int8", "shape": [2], "base64": "AAE="}):
        output("decode", "weather.json", "-", "--plot", "a.png", stdin=json.dumps(steps).encode())
        pictures.append(Path("a.png").read_bytes())
    assert pictures[0] == pictures[1]
