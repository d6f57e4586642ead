"""Pointing at cells, pinning them, and what the inspector says of them."""

import itertools
import math

import pytest
from playwright.sync_api import expect

from tests.support.http import example

WEATHER = example("weather")


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def terms(visit):
    values = [float(text.replace("−", "-")) for text in visit.texts("#terms b")]
    return dict(zip(visit.texts("#terms .note"), values, strict=True))


def logs(**probabilities):
    named = {name.replace("_", " "): math.log(p) for name, p in probabilities.items()}
    return pytest.approx(named, abs=1e-3)


def test_the_cells_crossed_on_the_way_to_pin_are_not_selected(visit):
    page = visit.page
    page.clock.install(time=0)
    visit.open("machine").point(3, 0)
    page.clock.pause_at(3600)
    (x, y), (pin_x, pin_y) = centre(visit.cell(3, 0)), centre(page.locator("#inspector button"))
    for share in range(1, 21):
        page.mouse.move(x + (pin_x - x) * share / 20, y + (pin_y - y) * share / 20)
        page.clock.run_for(30)
    page.clock.resume()
    visit.click("Pin")
    assert visit.texts("#pins button") == ["fine at step 3 ✕"]


def test_a_second_click_in_place_unpins(visit):
    page = visit.open("casino").page
    for step, state in [(1, 0), (2, 1), (6, 0), (7, 1)]:
        place = centre(visit.cell(step, state).locator(".box"))
        page.mouse.click(*place)
        assert len(visit.settle().texts("#pins button")) == 1
        assert centre(visit.cell(step, state).locator(".box")) == pytest.approx(place, abs=1)
        page.mouse.click(*place)
        assert visit.settle().texts("#pins button") == []


def test_chances_say_that_they_are_given_the_pins(visit):
    model, seen = WEATHER["model"], WEATHER["observations"]
    emitted = [
        [row[model["emission"]["symbols"].index(x)] for row in model["emission"]["probabilities"]]
        for x in seen
    ]

    def probability(path):
        moves = [model["transitions"][i][j] for i, j in itertools.pairwise(path)]
        emissions = [row[state] for row, state in zip(emitted, path, strict=True)]
        return math.prod([model["initial"][path[0]], *moves, *emissions])

    visit.open()
    for step in range(3):
        visit.cell(step, 1).click()
        visit.settle()
    chance = probability((1, 1, 1)) / sum(map(probability, itertools.product(range(3), repeat=3)))
    assert visit.texts("#figures dd")[1] == f"{chance:.1%} (100.0% given the pins)"
    assert "given all steps and the pins: 100.0%" in visit.text("#inspector")


def test_an_impossible_pair_is_blamed_on_the_pins(visit):
    visit.open("machine").cell(1, 0).click()
    visit.settle().cell(2, 2).click()
    assert visit.settle().text("#fault").startswith("The pins cannot hold.")
    assert visit.texts("mark") == []
    expect(visit.page.locator("#observations-fault")).to_be_hidden()
    assert visit.take_refusals() == {422}

    # Observations that are impossible without the pins are not laid at their door.
    model = {"kind": "hmm", "transitions": [[1]]}
    model["emission"] = {"type": "categorical", "symbols": ["a", "b"], "probabilities": [[1, 0]]}
    visit.type("model", model).type("observations", "a a").cell(0, 0).click()
    model["emission"]["probabilities"] = [[0, 1]]
    assert visit.settle().type("model", model).texts("mark") == ["a"]
    assert visit.take_refusals() == {422}


def test_a_cells_terms_add_up_to_it_and_to_the_answer(visit):
    first, second = 0.33 * 0.5, 0.33 * 0.5 * 0.25 * 0.6
    assert terms(visit.open().point(0, 2)) == logs(initial=0.33, emission=0.5, this_cell=first)
    visit.type("model", WEATHER["model"] | {"final": [0.9, 0.5, 0.5]})
    assert terms(visit.point(2, 0)) == logs(
        sunny_so_far=second,
        transition=0.5,
        emission=0.2,
        this_cell=second * 0.1,
        final=0.9,
        the_answer=second * 0.09,
    )


def test_a_segments_terms_include_its_duration(visit):
    request = example("phrases")
    model = request["model"]
    found = terms(visit.open("phrases").point(6, 0))
    assert list(found)[:4] == ["VP so far", "transition", "2 emissions", "duration"]
    assert found["duration"] == model["duration"]["weights"][0][1]
    weights, bias = model["emission"]["weights"]["NP"], model["emission"].get("bias", [0])[0]
    emitted = [sum(weights.get(x, 0) for x in step) + bias for step in request["observations"][5:]]
    assert found["2 emissions"] == pytest.approx(sum(emitted))
    assert sum(list(found.values())[:4]) == pytest.approx(found["this cell"], abs=2e-3)
    assert f"{found['the answer']:.3f}" == visit.texts("#figures dd")[0]
