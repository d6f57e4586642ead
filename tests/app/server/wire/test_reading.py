"""Reading in pieces gives what the standard library reads at once."""

import json
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.server.wire import reading
from decoders.common.service_errors import MalformedJson
from decoders.errors import TooLarge

TEXT = st.text('ab"\\,:[]{} é\n', max_size=12)
NUMBERS = st.integers(-999, 999) | st.floats(allow_nan=False)
VALUES = st.recursive(
    st.none() | st.booleans() | NUMBERS | TEXT | st.lists(NUMBERS, max_size=12),
    lambda inner: st.lists(inner) | st.dictionaries(st.just("observations") | TEXT, inner),
    max_leaves=12,
)
BODIES = st.builds(
    lambda value, indent: json.dumps({"observations": value}, indent=indent).encode(),
    VALUES,
    st.sampled_from([None, 1]),
)
SEEDED = settings(derandomize=True, deadline=None, max_examples=200)


def read(text, piece=reading.PIECE_BYTES, max_nesting=32, reserve=lambda size: None):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reading, "PIECE_BYTES", piece)
        return reading.BodyReader(bytearray(text), max_nesting, reserve).read()


def typed(value):
    """Comparable so that true is not 1, while an array equals its list."""
    if isinstance(value, dict):
        return {key: typed(item) for key, item in value.items()}
    if isinstance(value, list | np.ndarray):
        return [typed(item) for item in value]
    return ("bool", value) if isinstance(value, bool) else value


def check_as_the_standard_library(body, piece):
    try:
        expected = json.loads(body)
    except ValueError:
        with pytest.raises(MalformedJson):
            read(body, piece)
    else:
        assert typed(read(body, piece)) == typed(expected)


@SEEDED
@given(BODIES, st.integers(1, 40))
def test_any_cut_gives_the_same_value(body, piece):
    assert typed(read(body, piece)) == typed(json.loads(body))


@SEEDED
@given(BODIES, st.integers(1, 20), st.data())
def test_damaged_text_is_refused_exactly_when_the_standard_library_refuses(body, piece, data):
    at = data.draw(st.integers(1, len(body) - 1))
    patch = data.draw(st.sampled_from([b"", b",", b",,", b"]", b"}", b"[", b'"', b":", b" 1"]))
    damaged = body[:at] + patch + body[at + data.draw(st.integers(0, 2)) :]
    check_as_the_standard_library(damaged, piece)


@pytest.mark.parametrize("piece", [1, 2, 3, 5])
@pytest.mark.parametrize("text", [b"[10,,20]", b"[10,20,]", b"[,1020]", b"[10,20}", b"[10,20] 1"])
def test_faults_at_a_cut_are_refused(text, piece):
    with pytest.raises(MalformedJson):
        read(text, piece)


@pytest.mark.parametrize("item", ["01", "1 2", "", "1\f", "+1", "1.", "-", "1x"])
def test_faults_among_whole_numbers_are_refused(item):
    with pytest.raises(MalformedJson):
        read(b'{"observations": [%s%s, 7]}' % (b"7, " * 30, item.encode()), piece=20)


@pytest.mark.parametrize("number", [b"7", b"0.5"])
@pytest.mark.parametrize("piece", [5, 30, 100])
@pytest.mark.parametrize(
    "item",
    ["[1,2]", "[1]", "[]", "[1,2,3]", "1,2", "[[1],2]", "[-1,1e3]", "[1,2,][3,4]", "[1,2],,[3,4]",
     "[1,2] [3,4]", "[1,2]3", "[1,]2", "1[,2]", "[,]", "[1 2,3]", ""],
)  # fmt: skip
def test_rows_of_numbers_are_read_as_the_standard_library_reads_them(number, piece, item):
    for before, after in [(20, 20), (21, 0), (0, 20)]:
        row = b"[%s, %s]" % (number, number)
        body = b'{"observations": [%s]}' % b", ".join(
            [*[row] * before, item.encode(), *[row] * after]
        )
        check_as_the_standard_library(body, piece)


@pytest.mark.parametrize("item", [0, 10**18 - 1, 2**63 - 1, 2**64 + 7, -1])
def test_whole_numbers_are_exact(item):
    items = [7] * 30 + [item]
    assert typed(read(json.dumps({"observations": items}).encode(), 20)["observations"]) == items


@pytest.mark.parametrize("special", ['"', "\\"])
def test_an_escape_anywhere_in_a_long_string(special):
    for at in range(240, 530):
        items = ["a" * at + special + "],[" * 200, 1]
        assert read(json.dumps(items).encode(), piece=100) == items


@pytest.mark.parametrize("piece", [4, 1000])
def test_a_fault_is_placed_in_the_whole_body(piece):
    with pytest.raises(MalformedJson, match="line 3, column 7"):
        read(b'{"a": [1, 2, 3,\n 4, 5, 6,\n 7, 8 9]}', piece)


@pytest.mark.parametrize("piece", [2, 1000])
def test_nesting_is_capped_and_brackets_in_strings_do_not_count(piece):
    assert read(b'[[["[[[[[["]]]', piece, max_nesting=3) == [[["[[[[[["]]]
    with pytest.raises(TooLarge, match="STATEPATH_MAX_NESTING"):
        read(b"[[[[1]]]]", piece, max_nesting=3)


@pytest.mark.parametrize("shape", [(50_000,), (5_000, 10), (2, 25_000)])
@pytest.mark.parametrize("dtype", [np.int64, np.float64])
def test_long_numeric_observations_become_an_array(shape, dtype):
    array = np.random.default_rng(0).normal(0, 1e4, shape).astype(dtype)
    found = read(json.dumps({"observations": array.tolist()}).encode())["observations"]
    np.testing.assert_array_equal(found, array, strict=True)


@pytest.mark.parametrize("item", ["0.5", "[]", "{}", '"ab"', '{"a":[1.5]}', "[[[[]]]]", "null"])
@pytest.mark.parametrize("key", ["observations", "other"])
def test_the_memory_counted_covers_what_is_taken(item, key):
    text, counted = f'{{"{key}":[{",".join([item] * 40_000)}]}}'.encode(), []
    tracemalloc.start()
    value = read(text, reserve=counted.append)
    taken, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(value[key]) == 40_000
    assert sum(counted) >= taken
