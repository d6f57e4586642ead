"""Nothing that the user has given is lost."""

import json

from playwright.sync_api import expect

from tests.support.http import example

WEATHER = example("weather")
MINE = json.dumps(WEATHER["model"] | {"initial": {"cloudy": 1}})


def is_mine(visit):
    expect(visit.page.locator("#model-text")).to_have_value(MINE)
    expect(visit.page.locator("#observations-text")).to_have_value("damp dry")
    return visit.settle().path() == ["cloudy", "sunny"]


def test_edits_survive_a_reload_and_leaving_the_page(visit):
    page = visit.open().type("model", MINE).page
    page.fill("#observations-text", "damp dry")  # and no pause after it
    page.reload()
    assert is_mine(visit)
    visit.cell(1, 0).click()
    visit.settle().page.goto("/health/live")
    page.go_back()
    assert is_mine(visit)
    assert visit.texts("#pins button") == ["sunny at step 1 ✕"]


def test_edits_come_back_after_whatever_replaced_them(visit, client):
    client.put("/models/kept", json=WEATHER["model"]).raise_for_status()
    page = visit.open().type("model", MINE).type("observations", "damp dry").page
    for replace in (
        lambda: visit.open("weather"),
        lambda: visit.click("Sample"),
        lambda: visit.click("Clear the model"),
        lambda: visit.click("Registry").click("kept hmm, 3 states"),
    ):
        replace()
        assert (visit.value("model"), visit.value("observations")) != (MINE, "damp dry")
        page.go_back()
        assert is_mine(visit)

    visit.open("machine").open("chords").page.reload()
    visit.settle().click("Bring back your edits")
    assert is_mine(visit)
    expect(page.locator("#draft")).to_be_hidden()
    client.delete("/models/kept").raise_for_status()


def test_long_text_is_safe_from_undo_and_can_be_cleared(visit):
    page = visit.open().page
    page.locator("#observations-text").press("End")
    page.keyboard.insert_text(" dry" * 16_000)
    expect(page.locator("#observations-note")).to_contain_text("16,003 steps")
    page.keyboard.press("Control+z")
    visit.page.locator("#observations .editor").click()
    page.keyboard.press("Control+z")
    page.reload()
    assert visit.settle().text("#observations-note").startswith("16,003 steps")

    visit.click("Clear the observations")
    page.keyboard.type("soggy")
    expect(page.locator("#observations-note")).to_contain_text("1 step.")


def test_a_loaded_requests_options_are_kept(visit):
    options = {"unknown_symbols": "missing", "allowed_states": {"-1": ["cloudy"]}, "n_best": 2}
    request = WEATHER | options | {"algorithm": "brute_force", "include": ["marginals"]}
    request["observations"] = ["soggy", "hail", "dry"]
    assert visit.open().upload("model", json.dumps(request)).path()[-1] == "cloudy"
    assert visit.request() == request
    assert visit.type("observations", "sleet dry").request() == request | {
        "observations": ["sleet", "dry"]
    }
    assert visit.type("options", {"unknown_symbols": "skip"}).texts("mark") == [
        '"unknown_symbols": "skip"'
    ]
    assert visit.take_refusals() == {422}
