import pytest
from playwright.sync_api import expect

from testing.configured import configured
from testing.engines.scripted import Script, ScriptedEngine
from testing.servers import ADMIN_TOKEN
from testing.services.browser import chromium

# Tests that leave something behind have a domain each.
CONFIG = """
domains:
  slider: {}
  keyboard: {}
  conflict: {}
  target: {}
  history: {}
  reloaded: {}
  traffic: {}
  sampled: {audit_rate: 1.0}
  labels: {keep_text: true}
  markup: {keep_text: true}
  audited: {audit_rate: 1.0}
  empty: {}
  counted: {keep_text: true, unverified: hedge}
  trial: {shadow: true, keep_text: true}
  complaint: {keep_text: true}
  refusals: {keep_text: true}
  doubled: {}
"""

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def _scripted():
    with ScriptedEngine() as engine:
        yield engine


@pytest.fixture
def engine(_scripted):
    _scripted.play(Script())
    return _scripted


@pytest.fixture(scope="module")
def gateway(_scripted, tmp_path_factory):
    with configured(_scripted, CONFIG, tmp_path_factory.mktemp("config")) as server:
        yield server


@pytest.fixture(scope="module")
def browser(gateway):
    """Last up and first down: while Playwright runs, nothing else in this thread can start an event loop."""
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, gateway):
    """Any test fails if the page throws, breaks its own content policy, or asks another host for anything."""
    faults = []
    with browser.new_context(base_url=gateway.url, viewport={"width": 1360, "height": 1300}) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.on("request", lambda request: gateway.url in request.url or faults.append(request.url))
        yield page
    assert faults == []


@pytest.fixture
def visit(page):
    def visit(domain, view="tune"):
        page.goto(f"/console#token={ADMIN_TOKEN}&domain={domain}&view={view}")
        expect(page.get_by_role("radio", name=view.title(), exact=True)).to_be_checked()
        expect(page.get_by_role("radio", name=domain, exact=True)).to_be_checked()

    return visit
