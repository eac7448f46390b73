"""Signing in, and how the page is served."""

import re

import pytest
from playwright.sync_api import expect

from testing.bundles import calibrated_manifest
from testing.engines.scripted import ScriptedEngine
from testing.servers import ADMIN_TOKEN, running, wait_until
from testing.services.postgres import postgres


def test_it_shows_nothing_without_the_token(page):
    def sign_in(token):
        page.get_by_label("Admin token").fill(token)
        page.keyboard.press("Enter")

    page.goto("/")
    sign_in("not-the-token")
    expect(page.locator("#trouble")).to_have_text("That is not the admin token.")
    expect(page.locator("#health")).to_be_hidden()
    sign_in(ADMIN_TOKEN)
    expect(page.locator("#health")).to_have_text("Flinch is working")
    expect(page.locator("#trouble")).to_be_empty()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Admin token")).to_be_focused()
    assert page.evaluate("[sessionStorage.length, localStorage.length, document.cookie]") == [0, 0, ""]


def test_the_token_leaves_the_address_and_a_reload_keeps_the_domain(page, visit):
    visit("medical")
    assert ADMIN_TOKEN not in page.url
    page.reload()
    expect(page.locator("#in-force")).to_contain_text("threshold 0.90")


def test_it_says_when_the_gateway_does_not_answer(page, visit):
    visit("general")
    page.get_by_role("slider").fill("0.6")
    page.context.set_offline(True)
    page.get_by_role("button", name="Apply").click()
    expect(page.locator("#outcome")).to_have_text("The gateway does not answer.")
    expect(page.locator("#trouble")).to_contain_text("Its figures are hidden")
    expect(page.locator("#figures")).to_be_hidden()
    expect(page.get_by_role("slider")).to_have_value("0.6")


def test_it_works_under_a_path_prefix(page):
    def proxy(route):
        url = route.request.url
        return route.continue_(url=url.replace("/prefix/", "/")) if "/prefix/" in url else route.abort()

    page.route("**", proxy)
    page.goto(f"/prefix/console#token={ADMIN_TOKEN}&view=tune")
    expect(page.locator("#in-force")).to_contain_text("threshold 0.50")


@pytest.mark.parametrize("path", ["/console/missing.js", "/console/__init__.py", "/console/..%2F__init__.py"])
def test_only_its_own_files_are_served(gateway, path):
    assert gateway.http.get(path).status_code == 404


def test_its_content_policy_allows_nothing_from_elsewhere(gateway):
    policy = dict(
        part.split(" ", 1) for part in gateway.http.get("/console").headers["content-security-policy"].split("; ")
    )
    assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
    assert {sources for name, sources in policy.items() if name.endswith("-src")} == {"'none'", "'self'"}


def test_it_says_when_no_engine_is_ready_and_when_the_store_is_down(browser):
    with postgres() as store, ScriptedEngine() as engine, browser.new_context() as context:
        engine.tapped, engine.manifest, page = False, calibrated_manifest(), context.new_page()
        env = {"FLINCH_STORE_URL": store.database()}
        with running("serve", "--engine-url", engine.url, ready="/healthz", env=env) as gateway:
            page.goto(f"{gateway.url}/console#token={ADMIN_TOKEN}")
            expect(page.locator("#health")).to_contain_text("No engine is ready")
            expect(page.locator("#summary")).to_be_visible()
            engine.tapped = True
            store.stop()
            wait_until(lambda: gateway.answers("/readyz") and not gateway.metric("flinch_store_up"))
            expect(page.locator("#trouble")).to_contain_text("The store is down")
            expect(page.locator("#summary")).to_be_hidden()
            page.get_by_role("radio", name="Tune").check()
            expect(page.locator("#traffic")).to_have_text("Recent traffic: not available")
            expect(page.locator("#panels")).not_to_contain_text(re.compile("no labels|No decisions yet"))
            page.get_by_role("button", name="A poem").click()
            expect(page.locator("#verdict")).to_contain_text("pass")
