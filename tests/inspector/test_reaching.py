"""Signing in and out, and a service that goes away, also behind a real reverse proxy."""

import shutil
import subprocess
import time

import pytest
from playwright.sync_api import expect

from scripts.nodes import free_port
from tests.serving import SECRET, served

NGINX = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")
CONFIGURATION = """
daemon off; master_process off; pid nginx.pid; events {}
http {
    access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    server { listen 127.0.0.1:OUTER; location /memory/ { proxy_pass http://127.0.0.1:INNER/; } }
}
"""


@pytest.fixture(params=["direct", "behind nginx"])
def addresses(request, tmp_path):
    """The service's port, and the address that the browser goes to."""
    inner, outer = free_port(), free_port()
    if request.param == "direct":
        yield inner, f"http://127.0.0.1:{inner}/"
        return
    if not NGINX:
        pytest.skip("there is no nginx")
    text = CONFIGURATION.replace("OUTER", str(outer)).replace("INNER", str(inner))
    (tmp_path / "nginx.conf").write_text(text)
    with subprocess.Popen([NGINX, "-p", tmp_path, "-c", "nginx.conf", "-e", "errors"]) as proxy:
        while not (tmp_path / "nginx.pid").exists() and proxy.poll() is None:
            time.sleep(0.01)
        yield inner, f"http://127.0.0.1:{outer}/memory/"
        proxy.terminate()


def test_an_outage_is_told_leaves_no_old_data_and_ends_by_itself(store, page, addresses):
    port, address = addresses
    for name in ("alice", "bob"):
        store.scoped(name).remember(f"a note of {name}")
    with served(store, port=port):
        page.goto(f"{address}#token={SECRET}")
        expect(page.locator(".hit")).to_contain_text("alice")
    page.select_option("#namespace", "bob")
    expect(page.locator("#error")).to_contain_text("cannot be reached")
    expect(page.locator("main")).not_to_contain_text("alice")
    with served(store, port=port):
        page.locator(".hit", has_text="bob").click()
        expect(page.locator("#error")).to_be_hidden()
        page.get_by_role("button", name="Pin").click()
        expect(page.locator("#detail")).to_contain_text("pinned")


def test_a_service_that_does_not_answer_is_given_up(store, page, visit):
    store.remember("a note")
    visit()
    expect(page.locator(".hit")).to_have_count(1)
    held = []
    page.route("**/*", lambda route: held.append(route))
    page.get_by_role("link", name="Health").click()
    expect(page.locator("#error")).to_contain_text("cannot be reached")
    page.unroute_all(behavior="ignoreErrors")
    expect(page.locator("#report")).to_contain_text("Corrupt lines")


def test_a_wrong_token_brings_the_form_back_and_signing_out_leaves_nothing(store, page, url):
    store.remember("a note")
    page.goto(url)
    page.fill("#token", f"“{SECRET}”")
    page.keyboard.press("Enter")
    expect(page.locator("#error")).to_contain_text("not valid")
    page.reload()
    page.fill("#token", SECRET)
    page.keyboard.press("Enter")
    expect(page.locator(".hit")).to_have_count(1)
    page.click("#sign-out")
    assert "a note" not in page.content()
    page.reload()
    expect(page.locator("#token")).to_be_visible()
