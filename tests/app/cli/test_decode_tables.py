import csv
import io
import json
import math
from pathlib import Path

import numpy as np
import pytest

from tests.support.command import output, refusal
from tests.support.oracle import Oracle


def decoded(model, table, *options):
    return output("decode", f"{model}.json", "-", *options, stdin=table.encode())


def column(text, name="state"):
    return [row[name] for row in csv.DictReader(io.StringIO(text))]


def test_other_columns_come_back_as_they_were_written():
    table = 'id, RAIN,note,,Flow \n007,50.00,"a, ""b""\nc",,+0\n1e3,,=1+1, x ,5e1\n'
    assert decoded("flow", table) == (
        'id, RAIN,note,,Flow ,state\n007,50.00,"a, ""b""\nc",,+0,low\n1e3,,=1+1, x ,5e1,high\n'
    )


def test_the_answer_keeps_the_separator_and_the_decimal_comma():
    answer = decoded("flow", "flow;rain\n0,0;50\n", "--include", "confidence")
    assert answer == "flow;rain;state;confidence\n0,0;50;low;1,000000\n"


def test_no_column_is_overwritten():
    header = decoded("flow", "flow,rain,State,decoded_state\n0,50,a,b\n").splitlines()[0]
    assert header == "flow,rain,State,decoded_state,decoded_decoded_state"


def test_added_columns_agree_with_enumeration():
    seaweed = ["soggy", None, "dry", "damp"]
    oracle = Oracle(
        {"model": json.loads(Path("weather.json").read_text()), "observations": seaweed}
    )
    parts = "confidence,filtered,marginals,step_scores"
    table = "n,seaweed\n1,soggy\n2,\n3, dry\n4,damp\n"
    answer = decoded("weather", table, "--include", parts, "--n-best", 2)
    states = ["sunny", "cloudy", "rainy"]
    assert column(answer) == [states[i] for i in oracle.best.path]
    assert column(answer, "state_2") == [states[i] for i in oracle.ranked[1].path]
    expected = {
        "step_score": oracle.best.step_scores,
        "confidence": oracle.marginals[range(4), oracle.best.path],
        "marginal:cloudy": oracle.marginals[:, 1],
        "filtered:rainy": oracle.filtered[:, 2],
    }
    for name, values in expected.items():
        assert list(map(float, column(answer, name))) == pytest.approx(values, abs=1e-6)


def test_names_from_a_model_never_become_formulas():
    states = ["=1+1", "@a", "-b", "-1", "+"]
    model = {"kind": "crf", "states": states, "emission": {"type": "log_scores"}}
    Path("odd.json").write_text(json.dumps(model))
    rows = ["a,b,c,d,e", *(",".join(str(int(i == j)) for j in range(5)) for i in range(5))]
    assert column(decoded("odd", "\n".join(rows))) == ["'=1+1", "'@a", "'-b", "-1", "+"]


@pytest.mark.parametrize(
    "table",
    [
        "year,count\n1900,1\n1901,45\n1902,3\n",
        "count,nr\n1,10\n45,12\n3,14\n",
        ",when,site,count\n0,2024-01-01,x,1\n1,2024-01-02,x,45\n2,2024-01-03,x,3\n",
    ],
)
def test_a_year_or_a_row_number_is_not_taken_for_data(table):
    assert column(decoded("unnamed", table)) == ["low", "high", "low"]


@pytest.mark.parametrize(
    "table", ["a,b\n1,5\n45,2\n3,9\n", "year\n1900\n1901\n", "nr,count\n1,x\n2,y\n3,z\n"]
)
def test_where_the_data_is_in_doubt_the_user_is_asked(table):
    assert "--columns" in refusal("decode", "unnamed.json", "-", stdin=table.encode())


def test_columns_stand_for_features_in_their_order_unless_the_names_are_the_features():
    assert column(decoded("flow", "a,b\n0,50\n", "--columns", "b,a")) == ["high"]
    assert column(decoded("flow", "flow,rain\n0,50\n", "--columns", "rain,flow")) == ["low"]
    assert column(decoded("flow", '"x,1",y,"x,2"\n0,7,50\n', "--columns", "x*")) == ["low"]


def test_scores_are_matched_to_states_by_name_and_an_empty_one_forbids():
    assert column(decoded("logits", "w,B-X,O\na,2,1\nb,,-9\nc,,\n")) == ["B-X", "O", "O"]


def test_interleaved_sequences_are_decoded_apart_and_rows_keep_their_order():
    table = "site,year,count\na,1,2\nb,1,40\na,2,\nb,2,\n"
    answer = decoded("unnamed", table, "--sequence", "site")
    assert answer == "site,year,count,state\na,1,2,low\nb,1,40,high\na,2,,low\nb,2,,high\n"


@pytest.mark.parametrize(
    "times", [("date", "2024-01-02", "2024-01-01"), ("x", "14/1/2024", "13/1/2024"), ("Year", 9, 8)]
)
def test_time_that_runs_backwards_needs_reverse(times):
    table = "{},seaweed\n{},dry\n{},soggy\n".format(*times)
    message = refusal("decode", "weather.json", "-", stdin=table.encode())
    assert "line 3" in message
    assert "give --reverse" in message
    answer = decoded("weather", table, "--reverse", "--include", "step_scores")
    assert column(answer) == ["sunny", "rainy"]
    assert float(column(answer, "step_score")[1]) == pytest.approx(math.log(0.33 * 0.5), abs=1e-6)
    assert decoded("weather", table, "--time", "")


def test_allow_names_states_that_hold_commas():
    model = {"kind": "crf", "states": ["a, b", "c,d", "e"], "emission": {"type": "log_scores"}}
    Path("m.json").write_text(json.dumps(model))
    np.save("x.npy", [[2.0, 1, 9], [1, 2, 9]])
    answer = output("decode", "m.json", "x.npy", "--allow=0=c,d, a, b", "--allow=1=a, b,c,d")
    assert json.loads(answer)["path"] == ["a, b", "c,d"]


def test_allow_pins_a_step():
    assert column(decoded("weather", "s\ndry\ndry\n", "--allow", "-1=rainy"))[1] == "rainy"


@pytest.mark.parametrize(
    ("model", "table", "options", "message"),
    [
        ("weather", "n,s\n1,dry\n\n2,dry\n3,wet\n", [], "standard input, line 5: "),
        ("weather", "dry\nsoggy\n", [], "begins with a symbol"),
        ("unnamed", "count\n1\n1.5\n", [], "line 3: "),
        ("flow", "flow,rain\n1,2\n1,inf\n", [], "line 3: "),
        ("flow", "flow,snow\n1,2\n", [], "no column 'rain'"),
        ("flow", "flow,rain\n1,2\n", ["--columns", "flow"], "gives 1, but the model reads 2"),
        ("unnamed", "year,n\n2,1\n3,9\n1,1\n", [], "line 4: '1' in column 'year' runs backwards"),
        ("unnamed", "year,n\n1,5\n2,2\nTotal,7\n", ["--columns", "n"], "line 4: 'Total' in"),
        ("flow", "site,flow,rain\na,1,2\nb,1,2\nTotal,2,4\n", [], "line 4: 'Total' in"),
        ("flow", "n,flow,rain\n1,,\n", [], "the column 'flow' is empty"),
        ("unnamed", "k,n\na,1\n,2\n", ["--sequence", "k"], "line 3: column 'k' is empty"),
        ("unnamed", "n\n1\n", ["--include", "trellis"], "give --to json"),
        ("unnamed", "n\n1\n", ["--include", "confidance"], "confidence"),
        ("unnamed", "n\n1\n", ["--n-best", "0"], "error: --n-best: Input should be greater"),
        ("missing", "n\n1\n", [], "missing.json: No such file"),
    ],
)
def test_refusals_name_the_place_and_leave_the_output_as_it_was(model, table, options, message):
    Path("out.csv").write_text("before")
    before = set(Path().iterdir())
    arguments = ("decode", f"{model}.json", "-", "-o", "out.csv", *options)
    assert message in refusal(*arguments, stdin=table.encode())
    assert Path("out.csv").read_text() == "before"
    assert set(Path().iterdir()) == before


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("12/31/23", "1/2/24"),
        ("30.12.23", "31.12.23"),
        ("31-Dec-23", "02-Jan-24"),
        ("2023-12", "2024-01"),
        ("12/2023", "01/2024"),
        ("Dec 2023", "Jan 2024"),
        ("December 2023", "January 2024"),
        ("31 December 2023", "2 January 2024"),
        ("December 31, 2023", "January 2, 2024"),
        ("Dec-23", "Jan-24"),
        ("Sunday, December 31, 2023", "Tuesday, January 2, 2024"),
        ("31DEC2023", "02JAN2024"),
        ("2023年12月31日", "2024年1月2日"),
        ("20231231 23:00", "20240102 01:00"),
        ("2024-01-01 09:00:00 UTC", "2024-01-01 10:00:00 UTC"),
    ],
)
def test_dates_of_any_usual_form_must_run_forwards(earlier, later):
    table = 'when,flow,rain\n"{}",0,50\n"{}",50,0\n'.format
    assert column(decoded("flow", table(earlier, later))) == ["low", "high"]
    message = refusal("decode", "flow.json", "-", stdin=table(later, earlier).encode())
    assert f"line 3: '{earlier}' in column 'when' runs backwards; give --reverse" in message


@pytest.mark.parametrize(
    ("model", "table", "cause"),
    [
        ("unnamed", "year,date,n\n2024,2024-01-02,2\n2024,2024-01-01,2\n", "runs backwards"),
        ("unnamed", "quarter,sales\n3,2\n4,3\n1,40\n2,45\n", "say with --columns"),
        ("unnamed", "north,2\nsouth,40\n", "line 1: holds figures in place of column names"),
        ("flow", "flow|rain\n0|50\n", "give their --separator"),
        ("weather", "seaweed\nwet\n", "Set --unknown-symbols to 'missing'"),
    ],
)
def test_what_could_be_misread_is_refused(model, table, cause):
    assert cause in refusal("decode", f"{model}.json", "-", stdin=table.encode())


@pytest.mark.parametrize(
    ("name", "times"),
    [("Time (s)", (9, 5, 4)), ("day", (9, 5, 4)), ("Datum", (20240102, 20231231, 20231230))],
)
def test_a_clock_under_another_name_must_run_forwards(name, times):
    table = f"{name},flow,rain\n" + "".join(f"{time},0,50\n" for time in times)
    assert "give --reverse" in refusal("decode", "flow.json", "-", stdin=table.encode())
    assert column(decoded("flow", table, "--reverse")) == ["low"] * 3


@pytest.mark.parametrize(
    ("above", "below", "line"),
    [
        ("", "Gesamt,45,0\n", 11),
        ("", ",45,0\nSource: a gauge,,\n", 11),
        ("", "Mean,5,0\nMax,9,0\n", 11),
        ("Total (9 days),45,0\n", "", 2),
    ],
)
def test_a_row_of_totals_is_refused_whatever_its_name(above, below, line):
    rows = "".join(f"a,{flow},0\n" for flow in range(1, 10))
    table = f"site,flow,rain\n{above}{rows}{below}"
    message = refusal("decode", "flow.json", "-", stdin=table.encode())
    assert f"line {line}: " in message
    assert "remove the row" in message


def test_a_flood_in_the_last_row_and_a_rating_called_average_are_steps():
    assert len(column(decoded("flow", "flow,rain\n" + "1,0\n" * 9 + "50,0\n"))) == 10
    assert len(column(decoded("flow", "rating,flow,rain\n" + "average,1,0\n" * 3))) == 3


@pytest.mark.parametrize(
    "table",
    [
        "flow rain\n---- ----\n0 50\n50 0\n",
        "site flow rain\na 0 50\nb 50 NA\n",
        "The river\n\nflow\train\n0\t50\n\n50\t0\n",
    ],
)
def test_a_table_with_white_space_between_its_columns_is_not_taken_for_conll(table):
    assert json.loads(decoded("flow", table, "--to=json"))["path"] == ["low", "high"]


@pytest.mark.parametrize(("separator", "mark"), [";.", "\t,"])
def test_added_numbers_have_the_decimal_mark_of_the_others(separator, mark):
    answer = decoded("flow", f"flow{separator}rain\n0{mark}5{separator}50", "--include=confidence")
    assert answer.endswith(f"{separator}1{mark}000000\n")


@pytest.mark.parametrize(("encoding", "named"), [("utf-8-sig", "utf-8"), ("cp1252", "cp1252")])
def test_a_file_from_excel_is_answered_with_the_mark_that_excel_needs(encoding, named):
    table = "é,flow,rain\na,0,50\n".encode(encoding)
    answer = output("decode", "flow.json", "-", "--encoding", named, stdin=table)
    assert answer == "\ufeffé,flow,rain,state\na,0,50,low\n"


def test_symbols_may_be_indices_with_gaps():
    emission = {"type": "categorical", "probabilities": [[1, 0], [0, 1]]}
    model = {"kind": "hmm", "transitions": [[0.9, 0.1], [0.2, 0.8]], "emission": emission}
    Path("bits.json").write_text(json.dumps(model))
    assert column(decoded("bits", "s\n1\nNA\n1\n0\n")) == list("1110")
    assert column(decoded("bits", "s\n1\n0\n")) == list("10")
    assert "line 3: " in refusal("decode", "bits.json", "-", stdin=b"s\n1\n0.5\n")


def test_limits_on_one_step_add_up():
    assert column(decoded("flow", "flow,rain\n0,50\n", "--allow=0=low", "--allow=0=high")) == [
        "low"
    ]


def test_a_column_never_stands_for_another_feature_than_its_own():
    table = "wet,flow\n50,0\n"
    assert column(decoded("flow", table, "--columns", "flow,wet")) == ["low"]
    message = refusal("decode", "flow.json", "-", "--columns", "wet,flow", stdin=table.encode())
    assert "in the order of the model's 'flow', 'rain'" in message


def test_the_byte_order_mark_goes_when_the_encoding_is_named_too():
    assert column(decoded("flow", "\ufeffflow,rain\n0,50\n", "--encoding", "utf8")) == ["low"]


@pytest.mark.parametrize(
    ("model", "values", "bad"),
    [("unnamed", ["2", "9", "14", ""], "-1"), ("weather", ["dry", "damp", "soggy"], "wet")],
)
def test_a_long_table_in_pieces_is_answered_as_when_it_is_whole(model, values, bad, monkeypatch):
    rows = [f"{'ab'[i % 50 == 0]},{values[i * i % 7 % len(values)]}" for i in range(200)]
    table, options = "\n".join(["k,x", *rows]), ("--sequence=k", "--include=confidence")
    whole = decoded(model, table, *options)
    monkeypatch.setattr("app.files.decoding.LONG", 10)
    monkeypatch.setattr("decoders.api.pieces.BLOCK_CELLS", 16)
    assert decoded(model, table, *options) == whole
    stdin = f"{table}\na,{bad}".encode()
    assert "line 202: " in refusal("decode", f"{model}.json", "-", *options, stdin=stdin)
