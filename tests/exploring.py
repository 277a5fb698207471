"""A running explorer, open in Chromium."""

import json
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
from browsing import overflow, texts
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select, WebDriverWait

import factored_mse as fm


class Page:
    def __init__(self, browser, folder):
        self.browser, self.folder = browser, folder

    def until(self, condition):
        return WebDriverWait(self.browser, 60, 0.02).until(lambda _: condition())

    def settled(self):
        self.until(lambda: self.browser.execute_script("return Object.values(slots).every(slot => !slot.job)"))
        return self

    def go(self, url):
        self.browser.get(url)
        return self.settled()

    def one(self, selector):
        found = self.browser.find_element(By.CSS_SELECTOR, selector)
        self.browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", found)
        return found

    def click(self, selector):
        self.one(selector).click()
        return self.settled()

    def choose(self, selector, value):
        Select(self.one(selector)).select_by_value(value)
        return self

    def read(self, selector):
        return texts(self.browser, selector)

    def downloaded(self, name):
        self.until((self.folder / name).exists)
        return self.folder / name

    @property
    def advice(self):
        return self.settled().read("h1")[0]


@pytest.fixture
def explore(browser, tmp_path):
    """No page may log an error, ask any other server, or be wider than the screen."""
    browser.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(tmp_path)})
    browser.get("about:blank")
    browser.get_log("performance"), browser.get_log("browser")
    with ExitStack() as stack:

        def explore(model, **options):
            model = fm.load(model) if isinstance(model, str) else model
            solution = model if isinstance(model, fm.Plan) else fm.solve(model)
            explorer = stack.enter_context(solution.explore(browser=False, wait=False, **options))
            return Page(browser, tmp_path).go(explorer.url)

        yield explore
        width, log = overflow(browser), browser.get_log("browser")
        browser.get("about:blank")
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    asked = {e["params"]["request"]["url"] for e in events if e["method"] == "Network.requestWillBeSent"}
    assert {urlsplit(url).hostname for url in asked} - {None} == {"127.0.0.1"}
    assert (width, [entry for entry in log if entry["source"] != "network"]) == (0, [])
