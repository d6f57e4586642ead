"""Observations as people type and save them."""

import json

import numpy as np

from decoders.common.arrays import pack
from tests.support.http import example

WEATHER = {"type": "categorical", "symbols": ["dry", "very wet", "NA"]}
DNA = {"type": "categorical", "symbols": list("ACGT")}
DIE = {"type": "categorical", "symbols": list("123456")}
ONE = {"type": "gaussian"}
TWO = {"type": "gaussian", "features": ["x", "y"]}

READ = [
    (WEATHER, "dry, very wet,NA,?", ["dry", "very wet", "NA", None]),
    (WEATHER, "dry\nvery wet\n\n", ["dry", "very wet"]),
    (WEATHER, 'seaweed\n"dry"\n""\n"very wet"', ["dry", None, "very wet"]),
    (WEATHER, "day;seaweed\n1;dry\n2;very wet\n;\n", ["dry", "very wet"]),
    (WEATHER, "1,dry\n2,very wet", ["dry", "very wet"]),
    (DNA, "ACg\ntA", list("ACGTA")),
    (DNA, "ACXT", list("ACXT")),
    (DIE, "6 6  1\n2", list("6612")),
    (DIE, ",roll\n0,6\n1,5\n2,6", list("656")),
    (DIE, "1,6,,2,", ["1", "6", None, "2"]),
    (ONE, " 1.5  -2e3 NaN .5", [1.5, -2000, None, 0.5]),
    (ONE, ",load\n0,1.5\n1,\n2,3", [1.5, None, 3]),
    (ONE, "[1, null]", [1, None]),
    (TWO, "1\t2\n3\t\n", [[1, 2], [3, None]]),
    (TWO, "  1   2\n 30  40 \n", [[1, 2], [30, 40]]),
    (TWO, '"time","Y","x"\n"1 May, 9:00",2,1\n"2 May, 9:00",4,3', [[1, 2], [3, 4]]),
    ({"type": "log_scores"}, "b,a\n1,2", [[2, 1]]),
    (TWO, "x,y\nTRUE,false", [[1, 0]]),
    (TWO, "x;y\n1,5;2\n", "decimals with a point"),
    (TWO, "Readings\nx,y\n1,2", "no title"),
    (TWO, "x,z\n1,2", "no heading “y”"),
    (TWO, "day,x,y\n1,1,2\nTotal,1,2", "sums up the others"),
    (TWO, "x,y,remark\n1,2,a;b", [[1, 2]]),
    (ONE, "1,5\n2\n", "decimals with a point"),
    (ONE, "1 1e999", "is not a number"),
    (ONE, "[1, NaN]", "a finite number, or null"),
    (ONE, "[1, 2,]", "Expected a value"),
    (ONE, '"1"2,3', "closing quote"),
]


def test_text_is_read_or_refused_with_its_cause(visit):
    found = visit.open().page.evaluate(
        """async (cases) => {
          const { readObservations } = await import("/playground/text/observations.js");
          return cases.map(([emission, text]) => {
            try {
              return readObservations(text, { emission, states: ["a", "b"] }).values;
            } catch (fault) {
              return fault.span ? fault.message : `no place: ${fault.stack}`;
            }
          });
        }""",
        [[emission, text] for emission, text, _ in READ],
    )
    for (_, text, expected), outcome in zip(READ, found, strict=True):
        assert expected in outcome if isinstance(expected, str) else outcome == expected, text


def test_files_are_loaded(visit):
    visit.open().upload("observations", "\ufeffday,seaweed\r\n1,soggy\r\n2,soggy\r\n")
    assert visit.path() == ["rainy", "rainy"]
    assert "the column headed “seaweed”" in visit.text("#observations-note")
    assert "not UTF-8" in visit.upload("observations", "sèche".encode("cp1252")).text("#fault")

    request = example("entities")
    tags = ["B-PER", "I-PER", "O", "O", "B-LOC"]
    assert visit.upload("model", json.dumps(request)).path() == tags
    packed = pack(np.array(request["observations"][:3], np.float32))
    assert visit.upload("observations", json.dumps(packed)).path() == tags[:3]
