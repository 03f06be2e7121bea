"""The page in headless Chromium, on the demo's story."""

import re
import shutil
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no Chromium on PATH")
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser, service):
    page, errors, requests = browser.new_page(), [], []
    page.on("pageerror", errors.append)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(f"{service.url}/#token={service.token}")
    expect(page.locator(".hit")).to_have_count(13)
    yield page
    assert errors == [] and all(url.startswith(service.url) for url in requests)
    page.close()


def test_search_by_keyboard_draws_each_score_and_opens_a_memory(page):
    assert "token" not in page.url
    page.keyboard.press("/")
    page.keyboard.type("roll back a deploy")
    expect(page.locator(".hit").first).to_contain_text("Roll back")
    expect(page.locator(".hit .bar").first).to_have_accessible_name(re.compile("meaning"))
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    for part in ("2 succeeded, 0 failed", "fixed_by", "the rollback drill"):
        expect(page.locator("#detail")).to_contain_text(part)
    expect(page.locator("#detail polyline")).to_have_count(2)


def test_the_kind_filter_and_the_date_show_beliefs_as_they_stood(page):
    page.get_by_text("Beliefs", exact=True).click()
    expect(page.locator(".hit .standing")).to_have_text(
        ["2 for, 0 against", "1 for, 0 against", "1 for, 1 against, contested"]
    )
    page.fill("#as-of", f"{datetime.now(UTC) - timedelta(days=90):%Y-%m-%d}")
    expect(page.locator(".hit .standing")).to_have_text(["1 for, 0 against"] * 2)
    page.fill("#as-of", "2001-01-01")
    expect(page.locator("#hits")).to_contain_text("Nothing matches")


def test_unresolved_branches_stand_beside_the_plot_and_never_in_it(page):
    page.get_by_role("button", name="Calibration").click()
    expect(page.locator("circle.dot")).to_have_count(2)
    expect(page.locator(".tile", has_text="unresolved").locator("strong")).to_have_text("2")
    page.get_by_role("button", name="Health").click()
    expect(page.locator("#health")).to_contain_text("all-MiniLM-L6-v2, 384 dimensions")


def test_light_and_dark(page):
    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    page.click("#theme")
    assert background() != light
    page.click("#theme")
    assert background() == light


def test_stored_text_is_shown_as_text(page, service):
    nasty = '<img src=x onerror="document.title=1">'
    body = {"claim": nasty, "id": nasty, "subject": nasty, "tags": [nasty], "metadata": {nasty: 1}}
    headers = {"Authorization": f"Bearer {service.token}"}
    httpx.post(f"{service.url}/v1/believe", params={"namespace": nasty}, json=body, headers=headers)
    page.reload()
    page.select_option("#namespace", nasty)
    expect(page.locator("#detail .whole")).to_have_text(nasty)
    expect(page.locator("main img")).to_have_count(0)
    page.get_by_role("button", name="Calibration").click()
    expect(page.locator("#calibration")).to_contain_text("No branches recorded")


def test_without_a_token_the_page_asks_for_one(browser, service):
    page = browser.new_page()
    page.goto(service.url)
    page.fill("#token", service.token)
    page.keyboard.press("Enter")
    expect(page.locator(".hit")).to_have_count(13)
