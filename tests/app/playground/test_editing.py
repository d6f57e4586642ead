"""Edits, faults, pins and samples."""

import json

from playwright.sync_api import expect

from tests.support.http import example

WEATHER = example("weather")["model"]


def test_an_edit_is_decoded_without_a_click(visit):
    visit.open().page.get_by_label("Observations", exact=True).press("End")
    visit.page.keyboard.insert_text(" dry")
    expect(visit.page.locator("#path .state")).to_have_count(4)
    visit.type("observations", "soggy soggy")
    assert visit.path() == ["rainy", "rainy"]
    visit.type("model", WEATHER | {"initial": {"cloudy": 1}})
    assert visit.path()[0] == "cloudy"
    visit.type("observations", "")
    expect(visit.page.get_by_text("No observations yet")).to_be_visible()


def test_a_fault_is_marked_where_it_lies(visit):
    visit.open().type("observations", "dry sogy damp")
    assert visit.texts("mark") == ["sogy"]
    assert visit.text("#observations-fault").startswith("Step 1: ")
    assert "soggy" in visit.text("#fault")
    visit.click("Show me").page.keyboard.type("soggy")
    expect(visit.page.locator("#fault")).to_be_hidden()

    rows = WEATHER["transitions"]
    visit.type("model", WEATHER | {"transitions": [rows[0], [0.9, 0.4, 0.3], rows[2]]})
    assert visit.texts("mark") == ["[0.9, 0.4, 0.3]"]
    visit.type("model", WEATHER | {"initial": {"a/~b": 1}})
    assert visit.texts("mark") == ['"a/~b": 1']
    visit.type("model", json.dumps(WEATHER).replace("symbols", "symbls"))
    assert visit.texts("#model mark")[0].startswith('"symbls"')
    visit.type("model", '{"kind": "hmm",\n states: []}')
    assert visit.texts("mark") == ["states"]
    assert visit.text("#model-fault") == "Line 2: Expected a name in double quotes, not “states”."
    assert visit.take_refusals() == {422}


def test_a_fault_deep_in_a_long_sequence_is_brought_into_view(visit):
    visit.open().type("observations", "dry " * 30_000 + "wet " + "dry " * 1_000)
    assert visit.text("#observations-fault").startswith("Step 30,000: ")
    expect(visit.page.locator("mark")).to_have_text("wet")
    expect(visit.page.locator("mark")).to_be_in_viewport()
    assert visit.take_refusals() == {422}


def test_a_click_pins_a_cell_and_another_frees_it(visit):
    visit.open().cell(2, 2).click()
    assert visit.settle().path()[2] == "rainy"
    assert visit.request()["allowed_states"] == {"2": ["rainy"]}
    visit.cell(2, 2).click()
    assert visit.settle().path() == ["rainy", "sunny", "sunny"]


def test_the_keyboard_selects_and_pins(visit):
    page = visit.open().page
    page.focus("#options summary")
    for key in ("Tab", "Tab", "Tab", "ArrowRight", "ArrowUp", "Enter"):
        page.keyboard.press(key)
    assert visit.settle().path()[1] == "cloudy"
    expect(page.locator("#trellis-grid")).to_be_focused()
    expect(page.locator("#trellis-grid")).to_have_attribute("aria-activedescendant", "cell-1-1")
    assert visit.click("Unpin cloudy at step 1").path()[1] == "sunny"


def test_an_impossible_pin_can_be_taken_back(visit):
    visit.open("entities").cell(0, 2).click()
    assert "No possible path" in visit.settle().text("#fault")
    assert visit.texts("#trellis .refused") == ["step 0"]
    visit.click("Remove the pins")
    expect(visit.page.locator("#fault")).to_be_hidden()
    assert visit.take_refusals() == {422}


def test_a_late_answer_does_not_replace_a_newer_one(visit):
    page, held = visit.open().page, []
    page.route("**/decode", lambda route: held.append(route), times=1)
    with page.expect_request("**/decode"):
        page.fill("#observations-text", "dry")
    with page.expect_event("requestfailed"):
        visit.type("observations", "soggy soggy")
    held[0].continue_()
    assert visit.settle().path() == ["rainy", "rainy"]


def test_a_service_out_of_reach_is_reported_and_tried_again(visit):
    visit.open().page.route("**/decode", lambda route: route.fulfill(status=502), times=1)
    assert "cannot be reached" in visit.type("observations", "dry").text("#fault")
    assert visit.click("Try again").path() == ["sunny"]
    assert visit.take_refusals() == {502}


def test_samples_are_decoded(visit):
    for name in ("weather", "activity", "chords"):
        visit.open(name).page.fill("#sample-length", "37")
        assert len(visit.click("Sample").request()["observations"]) == 37


def test_many_unnamed_states_show_the_visited_ones(visit):
    visit.open().type("observations", [[5 * (j == t) for j in range(40)] for t in (39, 20)])
    visit.take_refusals()
    model = {"kind": "crf", "initial": [0] * 40, "emission": {"type": "log_scores"}}
    assert visit.type("model", model).path() == ["39", "20"]
    assert visit.texts("#trellis .name")[-2:] == ["20", "39"]
    visit.cell(1, 3).click()
    assert visit.settle().path() == ["39", "3"]


def test_json_indented_with_no_break_spaces_is_read(visit):
    model = WEATHER | {"initial": {"cloudy": 1}, "description": "a\xa0b"}
    visit.open().type("model", json.dumps(model, indent="\xa0\u2003", ensure_ascii=False))
    assert visit.path()[0] == "cloudy"
    assert visit.request()["model"] == model
