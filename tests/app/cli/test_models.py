import json
from pathlib import Path

import pytest

from tests.support.command import output, refusal
from tests.support.server import serving


def test_a_model_is_added_listed_shown_used_and_removed(tmp_path, monkeypatch):
    with serving(tmp_path / "service", api_keys="a-key-for-the-tests") as server:
        monkeypatch.setenv("STATEPATH_URL", server.url)
        assert "key" in refusal("models", "list")
        monkeypatch.setenv("STATEPATH_API_KEY", "a-key-for-the-tests")
        assert output("models", "add", "flow.json", "--id", "river.v1") == "river.v1\n"
        assert output("models", "list").splitlines()[1].split()[:2] == ["river.v1", "hmm"]
        shown = json.loads(output("models", "show", "river.v1"))
        assert shown == json.loads(Path("flow.json").read_text()) | {"format_version": 1}
        answer = output("decode", "river.v1", "-", stdin=b"rain,flow\n0,50\n")
        assert answer == "rain,flow,state\n0,50,high\n"
        output("models", "remove", "river.v1")
        assert "No model is registered" in refusal("models", "show", "river.v1")


@pytest.mark.parametrize(
    ("model", "text"),
    [
        ("flow", "flow,rain\n0,50\n,\n50,\n"),
        ("bases", ">a\nACNNgt\n>b\n"),
        ("tags", "the DT\ncat NN\n\nend NN\n"),
        ("weather", '["dry"]\n{"id": 7, "observations": ["damp", null]}\n'),
    ],
)
def test_a_service_answers_a_file_as_the_library_does(server, model, text):
    arguments = ("decode", f"{model}.json", "-", "--include", "confidence,segments")
    remote = output(*arguments, "--url", server.url, stdin=text.encode())
    assert remote == output(*arguments, stdin=text.encode())


def test_an_error_from_the_service_gets_its_line(server):
    arguments = ("decode", "unnamed.json", "-", "--url", server.url)
    assert "line 3: " in refusal(*arguments, stdin=b"n\n1\n-1\n")


def test_a_service_aligns_a_transcript_as_the_library_does(server):
    Path("words.txt").write_text("B-X B-X\nB-X\n")
    command = "decode", "logits.json", "-", "--transcript=words.txt", "--blank=O", "--sequence=k"
    table = b"k,O,B-X\na,0,1\na,0,1\na,0,1\nb,2,0\nb,1,0\n"
    answer = output(*command, stdin=table)
    assert [row.split(",", 3)[3] for row in answer.split()[1:]] == [
        "B-X,0",
        "O,",
        "B-X,1",
        "O,",
        "B-X,2",
    ]
    assert output(*command, "--url", server.url, stdin=table) == answer
