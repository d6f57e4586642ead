import json

import pytest

from tests.support.command import output, refusal, run


def report(text, *options):
    return json.loads(output("evaluate", "-", "--json", *options, stdin=text.encode()))


def test_a_decoded_table_is_scored_by_class():
    found = report("truth,state\na,a\na,b\nb,b\n=c,'=c\n", "--labels", "truth")
    assert found["accuracy"] == 3 / 4
    assert found["confusion"] == [[1, 0, 0], [0, 1, 1], [0, 0, 1]]
    assert found["states"]["b"] == pytest.approx(
        {"true": 1, "predicted": 2, "precision": 1 / 2, "recall": 1, "f": 2 / 3}
    )
    assert "entities" not in found


def test_conll_is_scored_on_its_last_two_columns_and_entities_end_with_sentences():
    found = report("a B-X B-X\nb I-X I-X\n\nc B-X I-X\nd O B-Y\n")["entities"]
    assert (found["precision"], found["recall"]) == pytest.approx((2 / 3, 1))


def test_a_model_decodes_first():
    found = report(
        "n,truth\n1,low\n50,high\n2,high\n", "--labels", "truth", "--model", "unnamed.json"
    )
    assert found["accuracy"] == 2 / 3


def test_a_group_is_decoded_by_a_model_that_never_saw_it():
    # Only the third group has the symbols the other way round, and it has more steps than both.
    rows = ["1,a,x", "1,b,y", "2,a,x", "2,b,y", "3,a,y", "3,b,x"] * 4 + ["3,a,y", "3,b,x"] * 20
    options = (
        "--labels",
        "k",
        "--leave-out",
        "g",
        "--emission",
        "categorical",
        "--pseudocount",
        0.01,
    )
    groups = report("\n".join(["g,s,k", *rows]), *options)["groups"]
    assert {name: group["steps"] for name, group in groups.items()} == {"1": 8, "2": 8, "3": 48}
    assert [group["accuracy"] for group in groups.values()] == [0, 0, 0]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a,state\nx,x\n", "", "--labels"),
        ("n,k\n1,x\n", "--labels k --model unnamed.json", "no label is a state of the model"),
        ("a,b\nx,x\n", "--labels a", "no column 'state'"),
        ("a,state\nx,x\n", "--labels state", "given two uses"),
        ("g,n,k\n1,1,x\n", "--labels k --leave-out g --emission poisson", "two groups or more"),
        (
            "g,s,k\n1,a,x\n2,a,x\n",
            "--labels k --leave-out g --sequence s",
            "line 3: '2' in column 'g'",
        ),
    ],
)
def test_refusals(text, options, message):
    assert message in refusal("evaluate", "-", *options.split(), stdin=text.encode())


@pytest.mark.parametrize("options", ["--model m --decoded d", "--kind hsmm"])
def test_options_that_would_have_no_effect_are_refused(options):
    assert run("evaluate", "-", *options.split()).status == 2


def test_labels_that_are_all_spelled_in_another_way_are_refused():
    message = refusal("evaluate", "-", "--labels", "truth", stdin=b"truth,state\none,1\ntwo,2\n")
    assert "no label is among the decoded states: '1', '2'" in message


@pytest.mark.parametrize("rows", ["1.0,1\n,2\n2.0,2\n", "Low,low\nNA,low\nhigh.,high\n"])
def test_a_slip_in_a_label_is_no_error_of_the_decoding(rows):
    report = output("evaluate", "-", "--labels", "truth", stdin=f"truth,state\n{rows}".encode())
    assert "accuracy 100.00% of 2 steps" in report


def test_each_sequence_needs_as_many_labels_as_steps():
    lines = b'{"observations":[2,2],"labels":["low"]}\n{"observations":[2],"labels":["low","low"]}'
    message = refusal("evaluate", "-", "--model", "unnamed.json", stdin=lines)
    assert "line 1: has 1 labels for 2 steps" in message
