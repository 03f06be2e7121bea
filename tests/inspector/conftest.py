"""Headless Chromium, at the width of a desktop and of a phone."""

import shutil
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.serving import SECRET, served

NAMES = ["chromium", "chromium-browser", "google-chrome"]
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := next(filter(None, map(shutil.which, NAMES)), None)):
        pytest.skip("there is no Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def url(store):
    with served(store) as url:
        yield url


@pytest.fixture(params=[1280, 390], ids=["desktop", "phone"])
def page(browser, request):
    """Each test also checks that no script failed, and that the page fits the window."""
    page, errors = browser.new_page(viewport={"width": request.param, "height": 800}), []
    page.on("pageerror", errors.append)
    yield page
    assert errors == [] and page.evaluate("document.documentElement.scrollWidth") <= request.param
    page.close()


@pytest.fixture
def visit(url, page):
    return lambda token=SECRET, **place: page.goto(f"{url}/#{urlencode({'token': token} | place)}")
