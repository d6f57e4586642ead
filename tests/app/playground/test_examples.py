"""Each example, and what the charts say of it."""

import itertools
import math
import re

import pytest
from playwright.sync_api import expect

from tests.support.http import example


def number(text):
    return float(re.search(r"−?\d+\.\d+", text)[0].replace("−", "-"))


def traced(visit):
    """The cells under each bar of the selected cell's trace, as they lie on the screen."""
    return visit.page.evaluate("""() =>
      [...document.querySelectorAll(".traced rect:not(.cursor)")].map((bar) => {
        const around = bar.getBoundingClientRect();
        const inside = (box) => box.left >= around.left && box.right <= around.right
          && box.top >= around.top && box.bottom <= around.bottom;
        return [...document.querySelectorAll(".cell")]
          .filter((cell) => inside(cell.querySelector(".box").getBoundingClientRect()))
          .map(({ dataset }) => [+dataset.step, +dataset.state]);
      })""")


def test_it_opens_on_the_weather_decoded(visit):
    visit.open()
    assert visit.path() == ["rainy", "sunny", "sunny"]
    best = math.log(0.33 * 0.5 * 0.25 * 0.6 * 0.5 * 0.2)
    assert number(visit.texts("#figures dd")[0]) == pytest.approx(best, abs=1e-3)
    assert number(visit.cell(0, 0).text_content()) == pytest.approx(math.log(0.0165), abs=0.01)
    visit.point(1, 1)
    score = f"{-math.log(0.33 * 0.5 * 0.25 * 0.25):.3f}"
    assert f"cloudy at step 1: score −{score}, from rainy at step 0" in visit.text("#inspector")
    assert traced(visit) == [[[0, 2]], [[1, 1]]]


def test_every_example_shows_what_its_request_answers(visit, client):
    visit.open()
    kinds = set()
    for link in visit.page.locator("#examples a").all():
        link.click()
        expect(link).to_have_attribute("aria-current", "true")
        request = visit.settle().request()
        answer = client.post("/decode", json=request).json()
        kinds.add(request["model"]["kind"])
        assert number(visit.texts("#figures dd")[0]) == pytest.approx(answer["score"], abs=1e-3)
        if "transcript" in request:
            assert "".join(entry[0] for entry in visit.path()) == request["transcript"]
        else:
            assert visit.path()[0].startswith(answer["path"][0])
            assert visit.texts("#trellis .name") == answer["states"]
        assert len(visit.compare().texts("#alternatives canvas")) == 3
        assert answer["model_digest"] in visit.text("#response")
    assert kinds == {"hmm", "hsmm", "crf", "semi_crf"}


def test_entities_are_shown_with_their_words(visit):
    visit.open("entities")
    found = [text.rpartition(" ")[0] for text in visit.texts("#entities li")]
    assert found == ["PER Ada Lovelace", "LOC London"]
    visit.point(0, 2)
    assert "I-PER at step 0: no path reaches this cell" in visit.text("#inspector")


def test_an_alignment_gives_each_letter_its_steps(visit):
    # Read off the scores: only step 8 can part the two l's, and step 5 is the e's or an o's.
    assert visit.open("speech").path() == ["h1–2", "e3–5", "l6–7", "l9", "o10–12"]
    expect(visit.page.locator("#trellis")).to_be_hidden()
    assert "Not for a transcript." in visit.compare().text("#algorithms")
    visit.click("Clear the options")
    assert "".join(entry[0] for entry in visit.path()) == "_heolo_"
    expect(visit.page.locator("#trellis")).to_be_visible()


def test_segments_are_bars(visit):
    visit.open("phrases")
    assert visit.path() == ["NP×3", "VP×2", "NP×2"]
    assert visit.page.locator(".route.best rect").count() == 3
    visit.point(6, 0)
    assert "for a segment of 2 steps, from VP at step 4" in visit.text("#inspector")
    assert traced(visit) == [[[0, 0], [1, 0], [2, 0]], [[3, 1], [4, 1]], [[5, 0], [6, 0]]]


def test_second_order_traces_agree_with_enumeration(visit):
    request = visit.open("chords").request()
    model, emission = request["model"], request["model"]["emission"]
    seen = [emission["symbols"].index(symbol) for symbol in request["observations"]]

    def probability(path):
        moves = [model["initial"][path[0]], model["transitions"][path[0]][path[1]]]
        triples = zip(path, path[1:], path[2:], strict=False)
        moves += [model["second_order"][i][j][k] for i, j, k in triples]
        emitted = [emission["probabilities"][j][o] for j, o in zip(path, seen, strict=False)]
        return math.prod(moves + emitted)

    for step, state in itertools.product(range(1, len(seen)), range(3)):
        best = max(probability((*way, state)) for way in itertools.product(range(3), repeat=step))
        visit.point(step, state)
        assert number(visit.text("#inspector p")) == pytest.approx(math.log(best), abs=1e-3)
        previous, transition, emitted, cell = map(number, visit.texts("#terms b")[:4])
        assert previous + transition + emitted == pytest.approx(cell, abs=2e-3)
        assert probability([j for [(_, j)] in traced(visit)]) == pytest.approx(best)


def test_the_algorithms_disagree_where_they_are_said_to(visit):
    visit.open("machine").compare()
    names = visit.texts("#algorithms li > div:first-child b")
    # From enumerating the paths, and following the two heuristics' definitions.
    assert dict(zip(names, visit.texts("#algorithms .outcome .note"), strict=True)) == {
        "viterbi": "Same as Viterbi",
        "posterior": "Departs at steps 3–4",
        "posterior_viterbi": "Departs at step 3",
        "longest_path": "Departs at steps 2–6",
        "longest_path_advanced": "Departs at steps 2–3",
        "brute_force": "Same as Viterbi",
    }
    assert visit.texts("#algorithms .outcome b")[names.index("posterior")] == "Impossible path"
    visit.page.fill("#n-best", "7")
    scores = list(map(number, visit.settle().texts("#alternatives .outcome b")))
    assert len(scores) == 7
    assert scores == sorted(scores, reverse=True)


def test_the_timeline_zooms_and_leads_the_trellis(visit):
    visit.open("regimes")
    shown, canvas = visit.page.locator("#timeline-range"), visit.page.locator("#timeline canvas")
    expect(shown).to_have_text("Steps 0–99,999 of 100,000.")
    canvas.press("+")
    expect(shown).to_have_text("Steps 25,000–74,999 of 100,000.")
    canvas.press("ArrowRight")
    expect(shown).to_have_text("Steps 35,000–84,999 of 100,000.")
    canvas.press("Enter")
    assert "at step 60,000: score" in visit.text("#inspector")
    expect(visit.cell(60_000, 0)).to_be_visible()
    frame = canvas.bounding_box()
    canvas.hover(position={"x": 200, "y": 50})
    visit.page.mouse.down()
    visit.page.mouse.move(frame["x"] + frame["width"], frame["y"] + 50)
    visit.page.mouse.up()
    expect(shown).to_have_text("Steps 0–49,999 of 100,000.")
    assert "at step 60,000: score" in visit.text("#inspector")
    visit.click("Show all")
    expect(shown).to_have_text("Steps 0–99,999 of 100,000.")


def test_the_timeline_paints_the_path_in_its_states_colours(visit):
    visit.open()
    bands = visit.page.locator("#timeline canvas").evaluate("""(canvas) => [0.2, 0.6, 0.9].map(
      (across) => {
        const x = across * canvas.width;
        const { data } = canvas.getContext("2d").getImageData(x, 0, 1, canvas.height);
        const hex = [...data].map((byte) => byte.toString(16).padStart(2, "0")).join("");
        const colour = (state) => getComputedStyle(canvas).getPropertyValue(`--state-${state}`);
        return [0, 1, 2].filter((state) => hex.includes(colour(state).slice(1)));
      })""")
    assert bands == [[2], [0], [0]]


def test_a_phone_needs_no_sideways_scroll_and_pins_at_the_second_tap(visiting):
    size = {"width": 360, "height": 740}
    visit = visiting(viewport=size, has_touch=True, is_mobile=True, color_scheme="dark")
    for name in ("machine", "activity", "weather"):
        visit.open(name)
        assert visit.page.evaluate("document.documentElement.scrollWidth") == 360
    visit.cell(1, 1).tap()
    assert visit.settle().path() == ["rainy", "sunny", "sunny"]
    visit.cell(1, 1).tap()
    assert visit.settle().path()[1] == "cloudy"


def test_try_it_out_in_the_api_reference(visit):
    page = visit.open().page
    page.get_by_role("link", name="API reference").click()
    page.locator(".opblock-summary-path[data-path='/decode']").click()
    page.get_by_role("button", name="Try it out").click()
    with page.expect_response("**/decode") as sent:
        page.get_by_role("button", name="Execute").click()
    assert sent.value.request.post_data_json == example("weather")
    expect(page.locator(".live-responses-table")).to_contain_text('"rainy"')
