"""The copied commands, run as they are, on a service that needs a key."""

import ast
import json
import os
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.support.http import example
from tests.support.programs import system_program
from tests.support.server import serving

KEY = "s3cret-$key"
NAMES = [
    "<img src=x onerror=alert(1)>&amp;",
    "it's \"quoted\" \\ ''' {null}",
    "$(touch ran) `touch ran` $HOME !!",
    "two\nJSON\nlines\x1b[0m\u202e🙂",
    "__proto__",
]


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("locked"), api_keys=KEY) as running:
        yield running


def enter(visit, key):
    visit.page.get_by_label("API key").fill(key)
    visit.click("Use key")


def test_it_asks_for_a_key_until_one_works_and_keeps_it_for_the_tab(visiting, locked):
    visit = visiting(locked.url)
    visit.page.goto("/#casino")
    enter(visit, "wrong")
    expect(visit.page.get_by_text("does not know that key")).to_be_visible()
    enter(visit, KEY)
    assert visit.texts("#trellis .name") == ["fair", "loaded"]
    assert visit.take_refusals() == {401}
    visit.page.reload()
    assert visit.settle().texts("#trellis .name") == ["fair", "loaded"]


def test_a_closed_key_prompt_stays_closed(visiting, locked):
    visit = visiting(locked.url)
    visit.page.goto("/")
    visit.page.locator("#key .close").click()
    visit.page.fill("#model-text", "{")
    with visit.page.expect_response("**/decode"):
        visit.page.keyboard.type("}")
    visit.settle().page.keyboard.type("  ")
    assert visit.value("model") == "{}  "
    expect(visit.page.locator("#key")).to_be_hidden()
    assert visit.take_refusals() == {401}


def test_the_registry_takes_a_key_and_keeps_the_focus(visiting, locked):
    headers = {"Authorization": f"Bearer {KEY}"}
    for n in range(101):
        locked.client.put(f"/models/m{n:03}", json=example("weather")["model"], headers=headers)
    visit = visiting(locked.url)
    page = visit.page
    page.goto("/")
    page.locator("#key .close").click()
    visit.click("Registry")
    expect(page.locator("#registry .fault")).to_be_visible()
    visit.click("Enter the key")
    enter(visit, KEY)
    page.get_by_role("button", name="More", exact=True).press("Enter")
    expect(page.get_by_role("button", name="m100 hmm, 3 states")).to_be_focused()
    expect(page.locator("#registry .fault")).to_be_hidden()
    assert visit.take_refusals() == {401}


def test_names_stay_text_in_the_page_and_in_the_commands(visiting, locked, tmp_path):
    system_program("curl")
    visit = visiting(locked.url)
    visit.page.goto("/")
    enter(visit, KEY)
    emission = {"type": "categorical", "symbols": NAMES, "probabilities": {}}
    emission["probabilities"] = {name: {name: 1} for name in NAMES}
    model = {"kind": "hmm", "description": NAMES[0], "states": NAMES, "normalize": True}
    model |= {"transitions": [[1] * 5] * 5, "emission": emission}
    visit.upload("model", json.dumps({"model": model, "observations": [*NAMES, None]}))
    visit.cell(5, 3).click()
    expected = [*NAMES, NAMES[3]]
    assert visit.settle().path() == expected
    assert visit.page.locator("main img").count() == 0
    visit.page.get_by_label("log_likelihood", exact=True).check()

    def run(program, text):
        assert KEY not in text
        assert text.replace("\n", "").isprintable()
        environment = {"PATH": os.environ["PATH"], "STATEPATH_API_KEY": KEY}
        return subprocess.check_output(
            program, input=text, cwd=tmp_path, env=environment, encoding="utf-8"
        )

    answer = json.loads(run("sh", visit.copy("curl")))
    assert answer["path"] == expected
    assert "log_likelihood" in answer
    assert ast.literal_eval(run(sys.executable, visit.copy("Python"))) == answer
    assert list(tmp_path.iterdir()) == []
    assert visit.take_refusals() == {401}
