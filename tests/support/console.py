"""The console in Debian's Chromium."""

import contextlib

from hil import Client
from tests.support.outside import needs

WAITS = 30_000  # ms
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
LAPTOP, TABLET = {"width": 1366, "height": 768}, {"width": 820, "height": 1180}
VIEWS = ("Overview", "Loops", "Setpoints", "Trends", "Alarms", "Tiers", "Signals", "Wiring", "Events", "System")


@contextlib.contextmanager
def chromium():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=WAITS)
    program = needs("chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=QUIET) as browser:
        yield browser


class Console:
    """On leaving, it fails if the page has had an error, or has asked anything of another origin."""

    def __init__(self, browser, run, token="owner", expected=()):
        """`expected` are the failures of requests that the test brings about, which the browser logs as errors."""
        run.until()
        client = Client(run.data)
        self.origin, self.requests, self.errors, self._expected = client.url, [], [], expected
        self.token = client.token if token == "owner" else token
        self.page = page = browser.new_page(viewport=LAPTOP)
        page.set_default_timeout(WAITS)
        page.on("request", lambda request: self.requests.append(request.url))
        page.on("pageerror", lambda error: self.errors.append(error.stack))
        page.on("console", lambda message: self.errors.append(message.text))
        page.goto(f"{self.origin}/" + (f"#token={self.token}" if self.token else ""))
        self.state, self.banner, self.dialog = (page.locator(s) for s in (".state b", ".banner", ".dialog"))

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        print(self.page.inner_text("body")[:5000] if failure else "")
        self.page.close()
        assert [text for text in self.errors if not any(word in text for word in self._expected)] == []
        assert [url for url in self.requests if not url.startswith(f"{self.origin}/")] == []
        assert not (self.token and any(self.token in url for url in self.requests))

    def press(self, name, within=None):
        (within or self.page).get_by_role("button", name=name, exact=True).click()

    def enter(self, name, text):
        """Press a value, type another, and confirm it."""
        self.press(name)
        self.dialog.locator("input").fill(text)
        self.page.keyboard.press("Enter")

    def view(self, name):
        self.page.locator("nav a", has_text=name).click()
        self.page.locator("nav a[aria-current]", has_text=name).wait_for()
        return self.page.locator("main")

    def readings(self, signal):
        return self.page.locator(f'[data-signal="{signal}"] b')
