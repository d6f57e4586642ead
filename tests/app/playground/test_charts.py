"""What the timeline paints, and where it looks."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.http import example

# Keeps what the timeline's latest drawing wrote, with the height at which it stands.
RECORD_WRITING = """{
  const { fillText, scale } = CanvasRenderingContext2D.prototype;
  Object.assign(CanvasRenderingContext2D.prototype, {
    scale(...all) { this.canvas.written = {}; scale.apply(this, all); },
    fillText(text, x, y) { this.canvas.written[text] = y; fillText.call(this, text, x, y); },
  });
}"""

# The darkness of a step's middle pixel column, for each row of pixels.
COLUMN = """(canvas, [step, steps]) => {
  const x = 92 + ((step + 0.5) / steps) * (canvas.width - 92);
  const { data } = canvas.getContext("2d").getImageData(x, 0, 1, canvas.height);
  return Array.from({ length: canvas.height }, (_, y) => (255 - data[4 * y]) * data[4 * y + 3]);
}"""


@pytest.fixture
def timeline(visit):
    visit.page.add_init_script(RECORD_WRITING)
    return visit.open().page.locator("#timeline canvas")


def show(visit, emission, observations):
    model = {"kind": "hmm", "transitions": [[1]], "emission": emission}
    visit.upload("model", json.dumps({"model": model, "observations": observations}))


def written(timeline):
    return timeline.evaluate("(canvas) => canvas.written")


def test_close_values_keep_their_digits(visit, timeline):
    values = [1006.5, 1007.2, 1014.8]
    show(visit, {"type": "gaussian", "means": [1010], "variances": [9]}, values)
    assert visit.texts("#trellis [font-weight='600']") == list(map(str, values))
    assert {"1006.5", "1014.8"} <= set(written(timeline))


def test_missing_values_leave_a_gap(visit, timeline):
    show(visit, {"type": "gaussian", "means": [0], "variances": [9]}, [1, 2, *[None] * 5, 3, 1])
    lane = slice(16, 106)
    inked = [max(timeline.evaluate(COLUMN, [step, 9])[lane]) > 255**2 / 4 for step in range(9)]
    assert inked == [True] * 2 + [False] * 5 + [True] * 2


def test_every_symbol_has_a_lane_or_is_counted_in_a_note(visit, timeline):
    def lanes(count):
        symbols = [f"s{n}" for n in range(count)]
        emission = {"type": "categorical", "symbols": symbols}
        show(visit, emission | {"probabilities": [[1 / count] * count]}, symbols[::-1][:20])
        return set(symbols[::-1][:20]) <= set(written(timeline))

    assert lanes(20)
    assert lanes(30)
    assert "Observed, without 6 more lanes" in written(timeline)


def test_the_highest_score_of_a_step_is_darkest(visit, timeline):
    request = example("entities")
    visit.open("entities")
    for step, scores in enumerate(request["observations"]):
        column = timeline.evaluate(COLUMN, [step, 5])
        shades = [column[16 + 15 * lane + 7] for lane in range(len(scores))]
        assert [shade for _, shade in sorted(zip(scores, shades, strict=True))] == sorted(shades)
        assert shades.index(max(shades)) == scores.index(max(scores))


def shown(visit):
    visit.page.evaluate("new Promise(requestAnimationFrame)")
    return range(*map(int, re.findall(r"\d+", visit.text("#timeline-range"))[:2]))


def test_zooming_goes_to_the_selected_step(visit):
    visit.open("casino").page.locator("#timeline canvas").click(position={"x": 200, "y": 50})
    step = int(re.search(r"at step (\d+)", visit.text("#inspector"))[1])
    visit.click("Zoom in").click("Zoom in")
    assert step < 100
    assert step in shown(visit)
    assert len(shown(visit)) < 40


def test_a_difference_in_compare_leads_to_its_steps(visit, client):
    request = visit.open("casino").request()
    best, other = (
        client.post("/decode", json=request | {"algorithm": name}).json()["path"]
        for name in ("viterbi", "posterior")
    )
    differing = [step for step in range(300) if best[step] != other[step]]
    row = visit.compare().page.locator("#algorithms li").nth(1)
    row.get_by_role("button").click()
    assert differing[0] in shown(visit)
    assert f"{other[differing[0]]} at step {differing[0]}:" in visit.text("#inspector")
    expect(visit.page.locator("#timeline canvas")).to_be_in_viewport()

    strip = row.locator("canvas")
    strip.click(position={"x": strip.bounding_box()["width"] * differing[-1] / 300, "y": 26})
    assert differing[-1] in shown(visit)
    assert len(shown(visit)) < 150


def test_compare_dims_until_it_has_caught_up(visit):
    page, held = visit.open().compare().page, []

    def hold_comparisons(route):
        comparing = "algorithm" in route.request.post_data_json
        held.append(route) if comparing else route.continue_()

    page.route("**/decode", hold_comparisons)
    page.click("[href='#machine']")
    expect(page.locator("#path .state")).to_have_count(7)
    for stale in ("#algorithms", "#response"):
        expect(page.locator(stale)).to_have_css("opacity", "0.35")
    page.unroute("**/decode")
    visit.compare()
    expect(page.locator("#algorithms")).to_have_css("opacity", "1")


def test_mixed_columns_each_have_their_lanes(visit, timeline):
    visit.open("movement")
    assert {"step", "turn", "open", "forest"} <= set(written(timeline))
    first = visit.value("observations").splitlines()[1].split(",")
    assert visit.texts("#trellis [role=columnheader] title")[0] == f"Step 0: {', '.join(first)}"
