"""A service that is down, or stops answering."""

import os
import signal

from playwright.sync_api import expect


def test_try_again_opens_the_example_that_was_clicked(visit):
    page = visit.open().page
    page.route("**/*", lambda route: route.fulfill(status=502))
    page.click("[href='#machine']")
    assert "cannot be reached" in visit.settle().text("#fault")
    assert page.url.endswith("#weather")
    page.unroute("**/*")
    assert visit.click("Try again").texts("#trellis .name")[0] == "fine"
    assert page.url.endswith("#machine")
    assert visit.take_refusals() == {502}


def test_a_suspended_service_is_waited_for_and_then_reported(visit, server):
    page = visit.page
    page.clock.install()
    visit.open()
    os.killpg(server.process.pid, signal.SIGSTOP)
    try:
        with page.expect_request("**/decode"):
            page.fill("#observations-text", "dry")
        page.clock.run_for(4_000)
        expect(page.get_by_text("Waiting for the service")).to_be_visible()
        page.clock.run_for(16_000)
        expect(page.locator("#fault")).to_contain_text("does not answer")
        expect(page.get_by_text("Waiting for the service")).to_be_hidden()
    finally:
        os.killpg(server.process.pid, signal.SIGCONT)
    assert visit.click("Try again").path() == ["sunny"]


def test_a_slow_answer_from_a_live_service_is_awaited(visit):
    page, held = visit.page, []
    page.clock.install()
    visit.open().page.route("**/decode", lambda route: held.append(route), times=1)
    with page.expect_request("**/decode"):
        page.fill("#observations-text", "dry")
    for _ in range(7):
        with page.expect_response("**/health/live"):
            page.clock.run_for(3_500)
        page.evaluate("fetch('/metrics').then(() => {})")  # The probe's answer has been taken in.
    held[0].continue_()
    assert visit.settle().path() == ["sunny"]
