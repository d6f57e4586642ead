"""Files in the layouts of real data sets, which a plain reader would misread or refuse."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pycrfsuite
import pytest

from tests.support.command import output, refusal, run

INPUTS = Path(__file__).parent / "inputs"
GAUSSIAN = ("--emission", "gaussian", "--n-states", 2)


def fit(name, *options):
    """The model's document and the report."""
    output("fit", INPUTS / name, *options, "-o", "model.json", "--report", "report.json")
    return (json.loads(Path(f"{part}.json").read_text()) for part in ("model", "report"))


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.mark.parametrize(
    ("name", "options", "steps"),
    [
        ("dots.csv", GAUSSIAN, 39),
        ("three_headers.csv", ("--columns", "Close", *GAUSSIAN), 37),
        (
            "comments.tsv",
            ["--format", "conll", "--header", "id,word,outer,inner", "--labels", "outer"],
            4,
        ),
        ("two_animals.csv", ("--sequence", "", *GAUSSIAN), 6),
    ],
)
def test_every_step_is_read_and_nothing_else(name, options, steps):
    assert list(fit(name, *options))[1]["n_steps"] == steps


def test_unnamed_columns_of_scores_need_the_order_of_the_states():
    options = "--kind", "crf", "--emission", "log_scores"
    assert "--states" in refusal("fit", INPUTS / "logits.jsonl", *options)
    table = b"p,q,tag\n9,0,y\n0,9,x\n"
    for columns in [], ["--columns", "p,q"]:
        assert "--states" in refusal("fit", "-", "--labels=tag", *options, *columns, stdin=table)
    fit("logits.jsonl", *options, "--states", "O,B-PER,I-PER")
    assert "100.00% of 5" in output("evaluate", INPUTS / "logits.jsonl", "--model", "model.json")


def test_conll_u_is_answered_in_its_last_field_and_ranges_are_no_words():
    model, report = fit("ranges.conllu", "--labels", "upos")
    assert (model["states"], report["n_steps"]) == (["AUX", "PART", "PRON", "VERB"], 4)
    given = (INPUTS / "ranges.conllu").read_text().replace("root\t_\t_", "root\t_\tSpaceAfter=No")
    answer = output("decode", "model.json", "-", stdin=given.encode())
    fields = [line.split("\t") for line in answer.splitlines()]
    assert [x[:9] for x in fields] == [line.split("\t")[:9] for line in given.splitlines()]
    misc = ["State=PRON", "_", "State=AUX", "State=PART", "SpaceAfter=No|State=VERB"]
    assert [x[9:] for x in fields[1:-1]] == [[each] for each in misc]
    assert output("decode", "model.json", "-", stdin=answer.encode()) == answer
    assert "100.00% of 4 steps" in output("evaluate", "-", stdin=answer.encode())


def test_the_start_of_a_document_is_no_token():
    assert "accuracy 75.00% of 4 steps" in output("evaluate", INPUTS / "docstart.conll")
    answer = output("decode", "tags.json", INPUTS / "docstart.conll")
    assert {len(line.split()) for line in answer.splitlines()} == {0, 5}


def test_an_ideographic_space_is_a_token():
    model, _ = fit("wide_space.data")
    assert "word[0]=\u3000" in json.dumps(model, ensure_ascii=False)
    assert model == next(fit("wide_space.data", "--format", "conll"))


@pytest.mark.parametrize(
    ("name", "scheme", "entities"),
    [("bare.conll", "bio", [("", 0, 2)]), ("bmes.conll", "bmes", [("X", 0, 2)])],
)
def test_bare_and_bmes_tags_are_scored_and_are_schemes(name, scheme, entities):
    assert "entity F1 50.00%" in output("evaluate", INPUTS / name)
    states = ["I", "B", "O"] if scheme == "bio" else ["M-X", "B-X", "E-X"]
    model = {"kind": "crf", "states": states, "emission": {"type": "log_scores"}}
    Path("m.json").write_text(json.dumps(model | {"tag_scheme": scheme}))
    steps = b"[[9, 1, 0], [9, 0, 0]]"  # The middle tag would win both, if it could.
    answer = json.loads(output("decode", "m.json", "-", "--include=entities", stdin=steps))
    assert [(x["label"], x["start"], x["end"]) for x in answer["entities"]] == entities


def test_strictly_a_stray_inside_tag_opens_no_entity():
    text = b"a B-X I-X\nb O O\nc B-X B-X\n"
    assert "F1 100.00%" in output("evaluate", "-", stdin=text)
    assert "F1 66.67%" in output("evaluate", "-", "--strict", stdin=text)
    assert "F1 0.00%" in output("evaluate", "-", "--strict", "--tag-scheme=iob1", stdin=text)


def test_a_comment_is_no_sequence_and_unsure_bases_are_missing():
    model, report = fit("note.fa", "--n-states", 2)
    assert (model["emission"]["symbols"], report["n_steps"]) == (list("ACGT"), 8)
    assert {"R", "Y"} <= set(model["emission"]["missing_symbols"])


def test_a_column_like_an_id_is_not_passed_over():
    text = (INPUTS / "two_animals.csv").read_text()
    for name in ("ID", "subject", "Animal", "track_id", "patientID"):
        message = refusal("fit", "-", *GAUSSIAN, stdin=text.replace("ID", name).encode())
        assert f"give --sequence {name}, or --sequence '' to join them" in message
    turns = b"id,x\na,1\nb,7\na,2\nb,5\n"
    assert "give --sequence id" in refusal("fit", "-", *GAUSSIAN, stdin=turns)
    for other in text.replace("ID", "humid"), "id,x\n7,1\n3,2\n9,1\n4,5\n":
        assert output("fit", "-", *GAUSSIAN, stdin=other.encode())


def test_a_first_column_in_long_runs_is_pointed_out():
    table = ("elk,x\n" + "a,1\na,9\n" * 10 + "b,2\nb,8\n" * 10).encode()
    assert (
        "may tell sequences apart; give --sequence elk"
        in run("fit", "-", *GAUSSIAN, stdin=table).err
    )
    assert "note" not in run("fit", "-", *GAUSSIAN, "--sequence=", stdin=table).err


def test_a_day_is_as_it_was_lived():
    slices = rows(output("events", INPUTS / "evening.csv"))
    assert {row["day"] for row in slices} == {"2024-01-01"}
    assert slices[0]["time"] == "2024-01-02T04:30:00"
    naive = b"start,end,activity\n2024-01-01 20:30,2024-01-01 21:00,tea\n"
    assert "only some times have an offset" in refusal(
        "events", INPUTS / "evening.csv", "-", stdin=naive
    )


def test_columns_that_are_lined_up_with_tabs():
    logs = INPUTS / "aligned_sensors.txt", INPUTS / "aligned_activities.txt"
    slices = rows(output("events", *logs))
    assert [row["activity"] for row in slices] == ["Arriving"] * 3 + ["Tea"] * 6
    assert {name: slices[0][name] for name in slices[0] if name.startswith("raw:")} == {
        "raw:Door Motion Hall": "1",
        "raw:Door Motion Pantry": "0",
        "raw:Kettle Power Pantry": "0",
    }


def test_activities_that_are_marked_in_the_log_and_readings_that_are_left_out():
    _, out, err = run("events", INPUTS / "inline_labels.txt")
    assert [row["activity"] for row in rows(out)] == ["Resting"] * 6 + ["Leaving"] * 2
    assert "T001" not in out
    assert "left out 1 reading of 'T001'" in err


def test_padding_is_left_out_by_lengths_or_a_mask_and_else_refused():
    np.save("x.npy", np.array([[[0, 1], [1, 0], [0, 1]], [[0, 1], [0, 0], [0, 0]]]))
    np.save("mask.npy", np.array([[1, 0, 1], [1, 0, 0]]))
    assert "sequence 1 ends in what looks like padding" in refusal("decode", "logits.json", "x.npy")
    answer = json.loads(output("decode", "logits.json", "x.npy", "--lengths", "3,1"))
    assert [result["path"] for result in answer["results"]] == [["B-X", "O", "B-X"], ["B-X"]]
    output("decode", "logits.json", "x.npy", "--mask", "mask.npy", "-o", "out.npy")
    assert np.load("out.npy").tolist() == [[1, -1, 1], [1, -1, -1]]
    assert "of at most T" in refusal("decode", "logits.json", "x.npy", "--lengths", "4,1")


def imported(*extra):
    """CRFsuite's tags for some words, by a model that also has the `extra` features."""
    trainer, tagger = pycrfsuite.Trainer(verbose=False), pycrfsuite.Tagger()
    for word, tag in ["aX", "bY", "cY", "dY", "eY"] * 20:
        trainer.append([[f"word[0]={word}", *extra]], [tag])
    trainer.train("m.crfsuite")
    output("import", "m.crfsuite", "-o", "m.json")
    with tagger.open("m.crfsuite"):
        return [tagger.tag([[f"word[0]={word}", *extra]])[0] for word in "az"]


def test_the_bias_of_crfsuite_is_built_and_other_features_are_refused_by_name():
    Path("x.conll").write_text("a\n\nz\n")
    assert imported("bias") == ["X", "Y"]
    assert output("decode", "m.json", "x.conll") == "a X\n\nz Y\n\n"
    imported("bias", "postag=NN")
    assert "features 'postag=NN'" in refusal("decode", "m.json", "x.conll")
