"""Innocent tables that resemble untidy ones, and untidy ones that resemble innocent ones."""

import numpy as np
import pytest

from app.files.access import BadFile, File
from app.files.options import Layout
from app.files.sources.formats import open_source
from app.files.sources.source import Reading


def read(rows, family="gaussian", **options):
    """The observations and the notes of a table whose rows are parted by `|`."""
    file = File("t.csv", rows.replace("|", "\n").encode())
    source = open_source(file, Layout(**options))
    reading = source.complete(Reading(family))
    [item] = source.sequences(reading)
    steps = np.ravel(item["observations"]).tolist()
    return [reading.symbols[x] for x in steps] if reading.symbols else steps, " ".join(file.notes)


@pytest.mark.parametrize(
    ("rows", "columns", "steps"),
    [
        ("tenor,x|3m,5|6m,2|3m,4", None, [5, 2, 4]),
        ("depth,x|50,5|40,2|30,4", ["x"], [5, 2, 4]),
        (",x|2,5|1,2|0,4", None, [5, 2, 4]),
        ("Time (ms),x|530,5|410,2|770,4|350,1", ["x"], [5, 2, 4, 1]),
        ("Time (of day),x|am,5|pm,2|am,4", None, [5, 2, 4]),
        ("a,b,x|-,-,-|1,2,3", ["x"], [np.nan, 3]),
        ("x|---|1|---|2", ["x"], [np.nan, 1, np.nan, 2]),
        ("site,2021,2020|a,7,2|b,4,3", ["2021"], [7, 4]),
        ("site,1,5,10|a,1.5,2,3|b,2,3.5,4", ["5"], [2, 3.5]),
        ("quarter,x|2024Q1,|2024Q2,2|2024Q3,4|2024Q4,", ["x"], [np.nan, 2, 4, np.nan]),
        ("day,x|30 Jan 2024,1|31 Jan 2024,2|1 Feb 2024,", ["x"], [1, 2, np.nan]),
        ("q,x" + "|low,1|high,3" * 600 + "|average,2" * 2, None, [1, 3] * 600 + [2, 2]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_innocent_table_is_read_whole_and_without_a_word(rows, columns, steps):
    found, notes = read(rows, columns=columns, missing=["-,---"])
    np.testing.assert_array_equal(found, steps)
    assert not notes


def test_a_row_that_begins_with_a_hash_below_the_header_is_data():
    rows = "word,n|#,none|cat,one|dog,2|a,3|a,3"
    assert read(rows, "categorical", columns=["word"])[0] == ["#", "cat", "dog", "a", "a"]


@pytest.mark.parametrize(
    ("rows", "family", "column", "steps", "note"),
    [
        ("a,b|b,a|a,b|b,b", "categorical", "a", ["b", "a", "b"], "read as data"),
        ("0,1|1,1|0,1|1,0", "gaussian", "0", [1, 0, 1], "read as data"),
        ("x|1|1|0|1|1|1|5", "gaussian", "x", [1, 1, 0, 1, 1, 1, 5], "line 8: is the sum"),
        ("w,x|a,1|b,2|Source: a gauge,", "gaussian", "x", [1, 2, np.nan], "line 4: holds only"),
    ],
)
def test_a_row_that_may_be_data_is_kept_with_a_note(rows, family, column, steps, note):
    found, notes = read(rows, family, columns=[column])
    np.testing.assert_array_equal(found, steps)
    assert note in notes


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("t,x|1,4|2,3|3,5|Source: a gauge,", "line 5: .* remove the row"),
        ("t,x|1,4|2,3|3,5|1 provisional,", "line 5: .* remove the row"),
        ("t,x|s,|1,4|2,3|3,5", "line 2: .* remove the row"),
        ("date,x|yyyy-mm-dd,mm|2024-01-01,4|2024-01-02,3", "line 2: .* remove the row"),
        ("t,x|1,10²|2,13", "line 2: '10²' .* not a number"),
        ("m;x|01.2024;1.234|02.2024;950", "line 2: '1.234' .* between thousands"),
    ],
)
def test_what_would_be_misread_is_refused(rows, cause):
    with pytest.raises(BadFile, match=cause):
        read(rows, columns=["x"])
