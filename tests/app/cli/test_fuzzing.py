"""Damaged files get an answer or one line that names the file: never a traceback."""

import io
import os
from pathlib import Path
from random import Random

import numpy as np
import pytest

from tests.support.command import run

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 30))
PIECES = [
    *(bytes([byte]) for byte in b"\0\xff\r\n\t ,;.\"'>#[]{}-:=N09"),
    *(
        text.encode()
        for text in ("\n\n", "é", "\u2028", "\xa0", "\ufeff", "1e999", "null", "9" * 30)
    ),
]


def npy():
    np.save(stream := io.BytesIO(), np.ones((3, 2)))
    return stream.getvalue()


SAMPLES = {
    "named.csv": (
        "decode flow.json",
        b'River\n\ndate;flow;rain\n2024-01-01;1,5;"2"\n2024-01-02;;4\n',
    ),
    "guessed.csv": ("decode unnamed.json", b"year,count\n1900,3\n1901,45\n1902,2\n"),
    "symbols.csv": ("decode weather.json --sequence k", b"k,s\na,dry\nb,damp\na,soggy\n"),
    "scored.csv": ("evaluate --labels t", b"t,state\nB-X,O\nI-X,I-X\nO,O\n"),
    "intervals.csv": ("events --seconds 1e6", b"a,b,c\n2024-01-01 10:00,2024-01-01 10:02:01.5,x\n"),
    "switches.csv": (
        "events --seconds 1e6",
        b"t,n,v\n31/1/2024 10:00,x,ON\n1/2/2024 10:02,x,OFF\n",
    ),
    "labelled.csv": ("fit --labels k --emission poisson", b"t,n,k\n1,3,a\n2,9,b\n3,1,a\n"),
    "gaps.csv": (
        "decode unnamed.json --include segments --n-best 2 --bad-rows missing --to json",
        b"year,n\n1,3\n2,45\n3,2\n4,.\n90,4\n91,50\n",
    ),
    "filled.csv": (
        "decode logits.json --gaps fill --to parquet -o out",
        b"time,O,B-X\n2024Q1,1,0\n2024Q2,0,1\n2024Q3,,\n2025Q1,1,2\n",
    ),
    "marked.txt": (
        "events --seconds 1e6 --bad-rows skip",
        b"2021-03-01 00:03:10Z M1 ON Rest begin\n2021-03-01 00:05:00Z T1 2.5\n"
        b"2021-03-01 00:08:05Z M1 OFF Rest end\n",
    ),
    "aligned.txt": (
        "events --seconds 1e6",
        b"a\tb\tc\td\n---\t---\n2023-05-14 07:00\t\t2023-05-14 07:02\t\tDoor\tHall\t\n",
    ),
    "x.conllu": (
        "evaluate --model tags.json --header id,word,l,u,pos,f,h,d,e,m",
        b"# c\n1-2\tab" + b"\t_" * 8 + b"\n1\tthe\t_\tO" + b"\t_" * 6 + b"\n",
    ),
    "x.fa": ("decode bases.json", b">a b\nACGT\nnnAC\n>c\nGG\n"),
    "x.conll": ("decode tags.json", b"the DT O\ncat NN B-X\n\n# # O\n"),
    "x.txt": ("decode tags.json", b"the\tDT\ncat\tNN\n\n# a\na\tDT\n"),
    "x.json": ("decode weather.json", b'{"sequences": [{"id": 1, "observations": ["dry", null]}]}'),
    "x.jsonl": ("decode unnamed.json", b'[1, 2]\n{"id": "a", "observations": [40]}\n'),
    "x.npy": ("decode logits.json", npy()),
}


def damaged(data, random):
    for _ in range(random.randint(1, 3)):
        start = random.randint(0, len(data))
        end = start + random.choice([0, 0, 1, 1, 4, 15, len(data)])
        other = random.randint(0, len(data))
        data = data[:start] + random.choice([*PIECES, *[b"", data[other:][:9]] * 8]) + data[end:]
    return data


@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_file_gets_an_answer_or_a_clear_message(name):
    (command, sample), random = SAMPLES[name], Random(name)
    statuses = set()
    for data in [sample, *(damaged(sample, random) for _ in range(ROUNDS))]:
        Path(name).write_bytes(data)
        try:
            status, out, err = run(*command.split(), name)
        except BaseException as error:
            error.add_note(f"The file held {data!r}")
            raise
        statuses.add(status)
        if status:
            assert err.startswith(f"error: {name}"), data
            assert (out, err.count("\n")) == ("", 1), data
            assert len(err) < 500, data
    assert statuses == {0, 1}
