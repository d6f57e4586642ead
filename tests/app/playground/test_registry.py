"""Registered models."""

from playwright.sync_api import expect

from tests.support.http import example

WEATHER = example("weather")["model"]


def test_a_model_is_registered_picked_and_replaced_only_on_demand(visit, client):
    def register():
        visit.click("Registry").page.fill("#registry-id", "seaweed")
        visit.click("Register")

    page = visit.open().page
    register()
    expect(page.locator("#model-note")).to_contain_text("Registered as “seaweed”")
    assert visit.settle().request()["model_id"] == "seaweed"

    assert "model_id" not in visit.type("model", WEATHER | {"initial": {"cloudy": 1}}).request()
    register()
    expect(page.get_by_text("A model has this id already")).to_be_visible()
    assert visit.take_refusals() == {412}
    visit.click("Replace it")
    expect(page.locator("#registry")).to_be_hidden()

    visit.open("weather").click("Registry")
    page.get_by_role("button", name="seaweed hmm, 3 states").click()
    assert visit.settle().path()[0] == "cloudy"
    assert visit.request()["model_id"] == "seaweed"
    client.delete("/models/seaweed").raise_for_status()


def test_the_document_shown_is_decoded_even_if_its_id_has_moved_on(visit, client):
    client.put("/models/moving", json=WEATHER).raise_for_status()
    visit.open().click("Registry").click("moving hmm, 3 states")
    client.put("/models/moving", json=WEATHER | {"initial": {"cloudy": 1}}).raise_for_status()
    assert visit.type("observations", "soggy").path() == ["rainy"]
    assert visit.request()["model"]["initial"] == WEATHER["initial"]
    assert "Registered" not in visit.text("#model-note")
    client.delete("/models/moving").raise_for_status()


def test_a_model_is_removed_at_the_second_click(visit, client):
    client.put("/models/doomed", json=WEATHER).raise_for_status()
    page = visit.open().click("Registry").click("doomed hmm, 3 states").click("Registry").page
    visit.click("Remove: doomed")
    assert client.get("/models/doomed").status_code == 200
    visit.click("Remove for good: doomed")
    expect(page.locator("#registry")).not_to_contain_text("doomed")
    assert client.get("/models/doomed").status_code == 404
    assert page.evaluate("document.activeElement.closest('dialog').id") == "registry"
    assert "model" in visit.click("Close").request()
