"""Observations as people type and save them."""

import json

import numpy as np
from playwright.sync_api import expect

from decoders.common.arrays import pack
from tests.support.http import example
from tests.support.saved import FORMS, MODELS, PLAIN
from tests.support.server import serving

WEATHER = {"type": "categorical", "symbols": ["dry", "very wet", "NA"]}
DNA = {"type": "categorical", "symbols": list("ACGT")}
DIE = {"type": "categorical", "symbols": list("123456")}
NUMBERS = {"type": "gaussian"}

SET_READING = """(options) => {
  const form = document.querySelector("#reading form");
  for (const [name, value] of Object.entries(options)) {
    form.elements[name.replaceAll("-", "_")][value === true ? "checked" : "value"] = value;
  }
  form.dispatchEvent(new Event("change"));
}"""

TYPED = [
    (WEATHER, "dry, very wet,NA,?", ["dry", "very wet", "NA", None]),
    (WEATHER, "dyr, dry,\n", ["dyr", "dry"]),
    (DNA, "ACg tA", list("ACGTA")),
    (DNA, "ACX?", [*"ACX", None]),
    (DIE, "6 6  1 2", list("6612")),
    (DIE, "1,6,,2, ", ["1", "6", None, "2"]),
    (NUMBERS, " 1.5  -2e3 NaN .5", [1.5, -2000, None, 0.5]),
    (NUMBERS, "1, 2, 3,", [1, 2, 3]),
    (NUMBERS, "[1, null]", [1, None]),
    (NUMBERS, "1,5 2", "decimals with a point"),
    (NUMBERS, "1 1e999", "is not a number"),
    (NUMBERS, "[1, NaN]", "a finite number, or null"),
    (NUMBERS, "[1, 2,]", "Expected a value"),
]


def test_a_line_is_read_or_refused_with_its_cause(visit):
    found = visit.open().page.evaluate(
        """async (cases) => {
          const { readObservations } = await import("/playground/text/observations.js");
          return cases.map(([emission, text]) => {
            try {
              return readObservations(text, { emission }).fields.observations;
            } catch (fault) {
              return fault.span ? fault.message : `no place: ${fault.stack}`;
            }
          });
        }""",
        [[emission, text] for emission, text, _ in TYPED],
    )
    for (_, text, expected), outcome in zip(TYPED, found, strict=True):
        assert expected in outcome if isinstance(expected, str) else outcome == expected, text


def test_a_download_has_the_bytes_that_the_command_writes(visit, tmp_path):
    page, model = visit.open().page, None
    for saved in sorted(FORMS, key=lambda saved: saved.model):
        if model != (model := saved.model):
            visit.type("model", MODELS[model])
        options = dict(saved.options)
        wanted = options.pop("include", "")
        visit.upload("observations", saved.content, saved.name)
        if options:
            page.evaluate(SET_READING, options)
        assert visit.settle().path() == saved.path, saved.name
        boxes = [page.locator(f"#takeaway [value={part}]") for part in wanted.split(",") if part]
        for box in boxes:
            box.check()
        name, content = visit.download("labelled file")
        assert content == saved.decoded_by_command(tmp_path, f".{name.split('.')[-1]}"), saved.name
        for box in boxes:
            box.uncheck()
    assert visit.take_refusals() == {422}  # for the files that needed an option


def test_a_pasted_table_is_read_by_the_service(visit):
    visit.open().type("observations", "day\tseaweed\nMon\tsoggy\nTue\tsoggy\n")
    assert visit.path() == ["rainy", "rainy"]
    visit.type("observations", "day,seaweed\nMon,soggy\nTue,sogy\nWed,dry\nThu,dry\n")
    assert "line 3" in visit.text("#observations-fault")
    assert "did you mean 'soggy'" in visit.text("#observations-fault")
    assert visit.take_refusals() == {422}


def test_each_sequence_can_be_shown_and_pins_reach_the_download(visit):
    visit.open().type("model", MODELS["river"]).upload("observations", PLAIN, "river.csv")
    assert "2023-01-03" in visit.point(2, 0).text("#inspector")
    visit.click("Pin")
    assert visit.download("labelled file")[1].splitlines()[3] == b"2023-01-03,9.5,low"

    visit.upload("observations", "[1, 1]\n[9, 9, 1]\n", "two.jsonl")
    visit.page.locator("#sequence select").select_option(index=1)
    assert visit.settle().path() == ["high", "high", "low"]
    visit.page.reload()
    expect(visit.page.locator("#path .state")).to_have_text(["high", "high", "low"])
    assert visit.take_refusals() <= {422}


def test_a_fits_answer_gives_its_model(visit):
    answer = {"model": MODELS["weather"] | {"initial": {"cloudy": 1}}, "report": {}}
    assert visit.open().upload("model", json.dumps(answer)).path()[0] == "cloudy"


def test_a_request_fills_the_editors(visit):
    request = example("entities")
    tags = ["B-PER", "I-PER", "O", "O", "B-LOC"]
    assert visit.open().upload("model", json.dumps(request)).path() == tags
    packed = pack(np.array(request["observations"][:3], np.float32))
    assert visit.type("observations", packed).path() == tags[:3]
    assert "not JSON in UTF-8" in visit.upload("model", "sèche".encode("cp1252")).text("#fault")


def test_a_file_that_is_too_large_to_chart_is_still_labelled(visiting, tmp_path):
    with serving(tmp_path, memory_bytes="48MiB") as server:
        visit = visiting(server.url).open().type("model", MODELS["river"])
        visit.upload("observations", "flow\n" + "1\n" * 100_000, "long.csv")
        assert "too large to chart" in visit.text("#waiting")
        name, content = visit.download("Download the labelled file")
    assert (name, content) == ("long.states.csv", b"flow,state\n" + b"1,low\n" * 100_000)
    assert visit.take_refusals() <= {413, 422}
