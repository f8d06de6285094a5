import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

# The headless shell comes first, since it opens a page with much less work.
BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    if program is None:
        pytest.skip(f"The browser tests need one of {', '.join(BROWSERS)} on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture
def site(demo_stack):
    return demo_stack


@pytest.fixture
def new_page(browser, site):
    """Opens a page on a new device. A script error or a breach of the policy fails the test."""
    contexts, faults = [], []

    def open_page(**options):
        options = {"locale": "en-US", "timezone_id": "UTC", **options}
        context = browser.new_context(base_url=site.url, **options)
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("console", lambda line: "Security Policy" in line.text and faults.append(line))
        contexts.append(context)
        return context.new_page()

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture
def link(live_shop):
    """A sale's address, as the shop would give it to this buyer."""

    def for_buyer(sale, buyer=None):
        token = buyer and live_shop.as_buyer(buyer)["Authorization"].split()[1]
        return f"/sales/{sale}/" + (f"#token={token}" if token else "")

    return for_buyer


@pytest.fixture
def visit(page, live_shop, link):
    def open_sale(stock=5, buyer=None, **terms):
        sale = live_shop.create_sale(stock, **terms)
        page.goto(link(sale, buyer))
        return sale

    return open_sale
