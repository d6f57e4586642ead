"""The playground in the system's Chromium."""

import json
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.programs import system_program

PATIENCE = 60_000  # Milliseconds. A first decoding may have to compile its kernels.

# Playwright's own waiting polls at growing intervals, which add up over a suite.
UNTIL = """([selector, patience]) => new Promise((resolve, reject) => {
  const look = () => document.querySelector(selector) && resolve(observer.disconnect());
  const observer = new MutationObserver(look);
  observer.observe(document, { subtree: true, attributes: true, childList: true });
  setTimeout(() => reject(new Error(`Nothing came to match ${selector}`)), patience);
  look();
})"""


@contextmanager
def chromium():
    path = system_program("chromium")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])
        yield browser
        browser.close()


class Visit:
    """A tab on the service. It notes every error, refusal, and request to another host."""

    def __init__(self, browser, url, **options):
        self.url = url
        self.errors, self.refusals = [], []
        defaults = {"viewport": {"width": 1360, "height": 900}}
        self.context = browser.new_context(base_url=url, **defaults | options)
        self.context.grant_permissions(["clipboard-read", "clipboard-write"])
        self.context.set_default_timeout(PATIENCE)
        self.page = self.context.new_page()
        self.page.on("pageerror", lambda error: self.errors.append(error.stack))
        self.page.on("console", self._on_console)
        self.page.on("request", self._on_request)
        self.page.on("response", self._on_response)

    def _on_console(self, message):
        # Chromium itself logs each refusal, which `refusals` accounts for.
        if message.type == "error" and "responded with a status of" not in message.text:
            self.errors.append(message.text)

    def _on_request(self, request):
        if not request.url.startswith((f"{self.url}/", "data:", "blob:")):
            self.errors.append(f"A request to another host: {request.url}")

    def _on_response(self, response):
        if response.status >= 400:
            self.refusals.append(response.status)

    def take_refusals(self):
        """The statuses of the refusals so far, which are then accounted for."""
        statuses, self.refusals = set(self.refusals), []
        return statuses

    def open(self, example="weather"):
        link = self.page.locator(f"#examples [href='#{example}']")
        link.click() if link.count() else self.page.goto(f"/#{example}")
        return self.settle().until(f"[aria-current=true][href='#{example}']")

    def settle(self):
        """Wait for every answer."""
        return self.until("body:not(:has([aria-busy=true]))")

    def until(self, selector):
        self.page.evaluate(UNTIL, [selector, PATIENCE])
        return self

    def type(self, field, text):
        area = self.page.locator(f"#{field} textarea")
        area.fill(text if isinstance(text, str) else json.dumps(text))
        area.blur()
        return self.settle()

    def upload(self, field, content, name="data.txt"):
        """To an editor, or with no `field` as the user's own table."""
        content = content if isinstance(content, bytes) else content.encode()
        file = {"name": name, "mimeType": "text/plain", "buffer": content}
        if field:
            self.page.set_input_files(f"#{field} [type=file]", file)
        else:
            with self.page.expect_file_chooser() as chooser:
                self.page.click("#own")
            chooser.value.set_files(file)
        return self.settle()

    def click(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()
        return self.settle()

    def compare(self):
        """Go to the comparisons, which are made only once they come into view."""
        return self.click("Compare").until("#algorithms:not([inert]) li").settle()

    def download(self, button):
        """The name and the bytes of what this button gives."""
        with self.page.expect_download() as started:
            self.page.locator("#takeaway").get_by_role("button", name=button).click()
        return started.value.suggested_filename, started.value.path().read_bytes()

    def cell(self, step, state):
        return self.page.locator(f"#cell-{step}-{state}")

    def point(self, step, state):
        """Rest the mouse on a cell until it is selected."""
        self.cell(step, state).hover()
        return self.until(f"[aria-activedescendant=cell-{step}-{state}]").settle()

    def value(self, field):
        return self.page.input_value(f"#{field} textarea")

    def texts(self, selector):
        return self.page.locator(selector).all_text_contents()

    def text(self, selector):
        return self.page.locator(selector).text_content()

    def path(self):
        return self.texts("#path .state")

    def copy(self, language):
        self.click(f"Copy as {language}")
        expect(self.page.locator("#request-help")).to_contain_text("Copied")
        return self.page.evaluate("navigator.clipboard.readText()")

    def request(self):
        """The body of the request that the page offers."""
        return json.loads(self.copy("curl").partition("<<'JSON'")[2].removesuffix("JSON\n"))
