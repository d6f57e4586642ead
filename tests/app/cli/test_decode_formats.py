import gzip
import json
import pickle
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import decoders
from app.files.decoding import FileDecoder
from tests.support.command import output, refusal, run
from tests.support.http import example
from tests.support.server import ROOT

FASTA = ">one first record\nAATTGG\nCNNNGA\n>empty\n>two\nNGC\n"
BED = "one\t0\t4\tlow\none\t4\t7\thigh\none\t10\t11\thigh\none\t11\t12\tlow\ntwo\t1\t3\thigh\n"
CONLL = "the DT O\ncat NN B-X\n\nthe DT O\n# # O\nthe DT B-X\n\nend NN O\n"
TAGS = ["O", "B-X", "O", "O", "O", "O"]

SAVED_FORMS = {
    "clean": lambda text: text,
    "byte-order mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no last line end": str.rstrip,
    "blank lines around": lambda text: f"\n \n{text}\n\n",
    "trailing spaces": lambda text: text.replace("\n", " \n"),
}
saved = pytest.mark.parametrize("form", SAVED_FORMS.values(), ids=SAVED_FORMS)


@saved
def test_fasta_is_answered_by_bed_segments_that_skip_gaps(form):
    assert output("decode", "bases.json", "-", stdin=form(FASTA).encode()) == BED


def test_fasta_may_be_lower_case_wrapped_anywhere_and_packed():
    Path("x.FA.gz").write_bytes(gzip.compress(b">one\naat\ntGgc\n\nnnNga\n>two\nn\ng\nc"))
    assert output("decode", "bases.json", "x.FA.gz") == BED


def test_confidence_is_the_score_of_bed():
    answer = output("decode", "bases.json", "-", "--include", "confidence", stdin=b">x\nAAG\n")
    assert answer == "x\t0\t2\tlow\t1000\nx\t2\t3\thigh\t1000\n"


def test_n_is_no_gap_where_it_is_a_symbol():
    Path("n.json").write_text(Path("bases.json").read_text().replace('"G"', '"N"'))
    assert output("decode", "n.json", "-", stdin=b">x\nANn\n") == "x\t0\t1\tlow\nx\t1\t3\thigh\n"


@saved
@pytest.mark.parametrize("separator", [" ", "\t", "   "])
def test_conll_lines_get_one_more_field(form, separator):
    text = form(CONLL.replace(" ", separator))
    sentences = output("decode", "tags.json", "-", stdin=text.encode()).strip().split("\n\n")
    assert [len(sentence.splitlines()) for sentence in sentences] == [2, 3, 1]
    tokens = [line.split() for sentence in sentences for line in sentence.splitlines()]
    assert [token[:3] for token in tokens] == [x.split() for x in CONLL.splitlines() if x]
    assert [token[3] for token in tokens] == TAGS


def test_comments_between_tab_separated_sentences_pass_through():
    Path("x.conllu").write_text("# text = the cat\n1\tthe\tDT\n2\tbig cat\tNN\n")
    answer = output("decode", "tags.json", "x.conllu", "--header", "id,word,pos")
    assert answer == "# text = the cat\n1\tthe\tDT\tO\n2\tbig cat\tNN\tB-X\n\n"


@saved
def test_json_is_answered_as_by_the_service(form, client):
    request = {"observations": ["soggy", None, "dry"], "allowed_states": {"1": ["cloudy"]}}
    text = form(json.dumps(request, indent=1))
    answer = output("decode", "weather.json", "-", "--include", "backpointers", stdin=text.encode())
    request |= {"model": json.loads(Path("weather.json").read_text()), "include": ["backpointers"]}
    assert json.loads(answer) == client.post("/decode", json=request).json()


@saved
def test_json_lines_are_answered_line_for_line(form):
    text = form('[1, 50]\n{"id": "b", "observations": [50]}\n[]\n')
    lines = map(json.loads, output("decode", "unnamed.json", "-", stdin=text.encode()).splitlines())
    assert [(line.get("id"), line["path"]) for line in lines] == [
        (None, ["low", "high"]),
        ("b", ["high"]),
        (None, []),
    ]


def test_arrays_are_answered_by_arrays_or_json():
    scores = np.array([[[0, 1], [1, 0]], [[1, 0], [1, 0]]], np.float32)
    for array, path in [(scores, [[1, 0], [0, 0]]), (np.asfortranarray(scores[0]), [1, 0])]:
        np.save("in.npy", array)
        output("decode", "logits.json", "in.npy", "-o", "out.npy")
        assert np.load("out.npy").tolist() == path
    assert json.loads(output("decode", "logits.json", "in.npy"))["path"] == ["B-X", "O"]


def test_an_array_of_objects_is_never_unpickled():
    np.save("in.npy", np.array([{}], object))
    assert "in.npy: is not an array of numbers" in refusal("decode", "logits.json", "in.npy")


@pytest.mark.parametrize(
    ("model", "name", "text", "message"),
    [
        ("bases", "x.fa", ">a\nAC\n>b\nAC\n\nGTR\n", "x.fa, line 6: 'R' is not among"),
        ("bases", "x.fa", "\nACGT\n", "x.fa, line 2: a FASTA record begins with '>'"),
        ("bases", "x.fa", ">a\nAC\n>\nAC\n", "x.fa, line 3: the record has no name"),
        ("flow", "x.fa", ">a\nAC\n", "FASTA needs a categorical model"),
        ("bases", "x.fa.gz", ">a\nAC\n", "x.fa.gz: cannot be unpacked"),
        ("tags", "x.conll", "a b\n\nc d e\nf g\n", "x.conll, line 3: has 3 fields in place of 2"),
        ("flow", "x.ods", "PK", "x.ods: is a kind of workbook that cannot be read; save it as"),
        ("flow", "x.xlsx", "PK", "x.xlsx: cannot be read as xlsx"),
        ("tags", "x.conll", "a\nb\n", "no column 'pos'"),
        ("weather", "x.json", '[\n"dry",\n]', "x.json, line 2: is not JSON: trailing comma"),
        ("weather", "x.json", '["dry", "wet"]', "x.json, step 1: "),
        ("weather", "x.json", '{"sequences": [[], ["wet"]]}', "x.json, sequence 1, step 0: "),
        ("weather", "x.jsonl", '["dry"]\n\n["dry"\n', "x.jsonl, line 3: is not JSON"),
        ("weather", "x.jsonl", '["dry"]\n\n["wet"]\n', "x.jsonl, line 3, step 0: "),
    ],
)
def test_refusals_name_the_place(model, name, text, message):
    Path(name).write_text(text)
    assert message in refusal("decode", f"{model}.json", name)


@pytest.mark.parametrize(
    ("model", "text", "shown"),
    [
        ("flow", "year,flow,rain\n1900,0,50\n1901,50,\n", {"1901", "rain", "$a$ & <b>"}),
        ("bases", FASTA, {"G", "high"}),
        ("tags", CONLL, {"B-X"}),
    ],
)
def test_a_plot_leaves_the_answer_as_it_is(model, text, shown):
    import matplotlib as mpl

    Path("m.json").write_text(Path(f"{model}.json").read_text().replace('"low"', '"$a$ & <b>"'))
    with mpl.rc_context({"svg.fonttype": "none"}):
        answer = output("decode", "m.json", "-", "--plot", "p.svg", stdin=text.encode())
    assert answer == output("decode", "m.json", "-", stdin=text.encode())
    assert shown | {"confidence"} <= set(ElementTree.parse("p.svg").getroot().itertext())


def test_a_job_survives_pickling():
    job = pickle.loads(pickle.dumps(FileDecoder(decoders.load("bases.json"))))
    Path("x.fa").write_text(FASTA)
    job(Path("x.fa"), target := Path("x" + job.suffix(Path("x.fa"))))
    assert (target.name, target.read_text()) == ("x.bed", BED)


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "app", "decode", "--help"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "numba", "polars", "fastapi", "httpx", "decoders"}


def test_a_whole_request_serves_as_the_input():
    request = json.dumps(example("weather")).encode()
    answer = json.loads(output("decode", "weather.json", "-", stdin=request))
    assert answer["path"] == ["rainy", "sunny", "sunny"]


def test_the_numbers_of_tokens_are_not_taken_for_words():
    Path("in.conllu").write_text("# text = the cat\n1\tthe\tDT\n2\tcat\tNN\n")
    assert "line 2: '1' in column 'word' numbers" in refusal("decode", "tags.json", "in.conllu")
    answer = output("decode", "tags.json", "in.conllu", "--header", "id,word,pos")
    assert answer.splitlines()[2] == "2\tcat\tNN\tB-X"


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"second_order": [[[0.8, 0.2], [0.3, 0.7]], [[0.6, 0.4], [0.1, 0.9]]]},
        {"kind": "hsmm", "duration": {"type": "table", "probabilities": [[0.1, 0.2, 0.7]] * 2}},
    ],
    ids=["chain", "second order", "segments"],
)
@pytest.mark.parametrize("options", [(), ("--include=confidence", "--allow=-1=low")])
def test_fasta_in_pieces_is_answered_as_when_it_is_whole(change, options, monkeypatch):
    model = json.loads(Path("bases.json").read_text()) | change
    model["emission"]["probabilities"] = [[0.4, 0.1, 0.1, 0.4], [0.1, 0.4, 0.4, 0.1]]
    Path("m.json").write_text(json.dumps(model))
    random = np.random.default_rng(0)
    records = [
        "".join(random.choice(list("AaCcGgTtN\n"), 2 * size)) + "A" for size in (5, 9, 300, 4, 200)
    ]
    text = "".join(f">r{i} a>b\n;note\n{letters}\n" for i, letters in enumerate(records)).encode()
    whole = output("decode", "m.json", "-", *options, stdin=text)
    monkeypatch.setattr("app.files.access.PIECE", 7)
    monkeypatch.setattr("app.files.decoding.LONG", 250)
    monkeypatch.setattr("app.files.sources.bed.BLOCK", 16)
    monkeypatch.setattr("decoders.api.pieces.BLOCK_CELLS", 32)
    monkeypatch.setattr("decoders.inference.forward_backward.passes.BLOCK_CELLS", 64)
    assert output("decode", "m.json", "-", *options, stdin=text) == whole
    line = text.count(b"\n") + 1
    assert f"line {line}: 'é' is" in run("decode", "m.json", "-", stdin=text + "Aé".encode()).err


@pytest.mark.parametrize("option", ["--covariates", "--transition-covariates"])
def test_lags_reach_across_the_pieces_of_a_record(option, monkeypatch):
    letters = "".join(np.random.default_rng(1).choice(list("ACGT"), 400)) + "CG" * 50
    Path("x.fa").write_text(f">x\n{letters}")
    options = "--n-states=2", f"{option}=base[-1]", "--restarts=1", "--max-iterations=10"
    output("fit", "x.fa", *options, "-o", "m.json")
    whole = output("decode", "m.json", "x.fa", "--include=confidence")
    monkeypatch.setattr("app.files.decoding.LONG", 10)
    monkeypatch.setattr("decoders.api.pieces.BLOCK_CELLS", 16)
    assert output("decode", "m.json", "x.fa", "--include=confidence") == whole


@pytest.mark.parametrize(
    ("states", "text", "entries"),
    [
        (["<pad>", "|", "A", "I"], "i  a\r\n", ["I", "|", "A"]),
        (["<pad>", "G", "A", "I"], "A I A\n", ["A", "I", "A"]),
        (["<pad>", "mix", "rest", "bake"], "mix\nbake\nrest\n", ["mix", "bake", "rest"]),
        (["<pad>", "dry mix", "dry", "mix"], "dry mix dry\nmix", ["dry mix", "dry", "mix"]),
    ],
)
def test_a_transcript_is_text_or_a_list_of_states(states, text, entries):
    model = {"kind": "crf", "states": states, "emission": {"type": "log_scores"}}
    Path("m.json").write_text(json.dumps(model))
    Path("words.txt").write_text(text)
    steps = [0, *(states.index(entry) for entry in entries), 0]
    np.save("x.npy", np.eye(4)[steps])
    command = "decode", "m.json", "x.npy", "--transcript", "words.txt", "--blank", "<pad>"
    segments = json.loads(output(*command))["segments"]
    assert [(x["state"], x["start"]) for x in segments] == list(
        zip(entries, [1, 2, 3], strict=True)
    )
    rows = output(*command, "--to=csv").splitlines()
    assert [row.split(",")[3] for row in rows] == ["segment", "", "0", "1", "2", ""]
    Path("words.txt").write_text("Z")
    assert "'Z'" in refusal(*command)
