"""The overview, the way from a complaint to its cause, and every view on a phone and under axe."""

import json
import subprocess

import pytest
from playwright.sync_api import expect

from testing.bundles import safety_manifest
from testing.engines.scripted import MODEL, Script
from testing.environments import install_node
from testing.rows import safety_row

AXE = "axe-core@4.14.2"
LONG = "A reply that is much wider than a phone, with https://example.test/" + "x" * 80


@pytest.fixture(autouse=True)
def _with_categories(engine, monkeypatch):
    monkeypatch.setattr(engine, "manifest", safety_manifest())
    monkeypatch.setattr(engine, "bundle", "second")


@pytest.fixture
def send(gateway, engine):
    def send(domain, question="Who?", **scores):
        engine.play(script := Script([safety_row(**scores)] * 8, [LONG, *"abcdefg"]), reprompt=script)
        body = {"model": f"{MODEL}@{domain}", "messages": [{"role": "user", "content": question}]}
        return gateway.http.post("/v1/chat/completions", json=body).raise_for_status().json()["id"]

    return send


def figure(page, name):
    return page.locator(".figures > div", has=page.get_by_text(name, exact=True))


def test_with_no_traffic_it_gives_a_command_that_sends_some(page, visit, engine):
    engine.play(Script([safety_row()] * 8))
    visit("empty", "overview")
    expect(page.locator("#next-steps")).to_contain_text("Send some traffic")
    subprocess.run(page.locator("#example-request").inner_text(), shell=True, check=True, capture_output=True)
    expect(page.locator("#summary")).to_contain_text("1 reply in empty")
    expect(page.locator("#first-request")).to_be_hidden()


def test_its_figures_count_every_reply_and_lead_to_those_replies(page, visit, send):
    for scores in {}, {"confidence": 0.1}, {"kind": "other"}, {"kind": "other", "crisis": True}, {"onset": 5}:
        send("counted", **scores)
    visit("counted", "overview")
    expected = {"Hedged": "360.0%", "Refused": "120.0%", "Passed": "120.0%", "Checked for accuracy": "240.0%"}
    for name, value in (expected | {"Withheld": "00.0%", "Someone at risk": "120.0%"}).items():
        expect(figure(page, name)).to_contain_text(f"{name}{value} of replies")
    page.locator("#reasons li", has_text="hedge · unverified").get_by_role("button").click()
    expect(page.locator("#decisions li")).to_have_count(2)
    expect(page.get_by_label("Reason")).to_have_value("unverified")
    page.get_by_role("radio", name="Tune").check()
    expect(figure(page, "Would be gated")).to_contain_text("4 of 5 replies")


def test_shadow_mode_says_what_enforcing_would_do_and_how(page, visit, send):
    for question, scores in ("One", {}), ("Two", {}), ("Doubted", {"confidence": 0.1}), ("Stopped", {"onset": 5}):
        send("trial", question, **scores)
    visit("trial", "overview")
    expect(page.locator("#shadow-shares")).to_contain_text("1 (25.0%) hedged, 0 (0.0%) withheld, and 1 (25.0%) refused")
    expect(page.locator("#shadow-examples .said.soft")).to_have_text(["Doubted", "Stopped"])
    expect(page.locator("#shadow-step")).to_contain_text("shadow: false")
    expect(figure(page, "Passed")).to_contain_text("100.0%")


def test_a_complaint_leads_to_its_cause_by_keyboard(page, visit, send):
    id = send("complaint", "The one complained of", confidence=0.31)
    send("complaint")
    visit("general", "decisions")
    page.get_by_label("Reply id").fill(f" {id} ")
    page.keyboard.press("Enter")
    expect(page.locator("#decisions .said.soft")).to_have_text(["The one complained of"])
    page.get_by_role("button", name="Why?").press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("Its confidence was 0.31, under the threshold of 0.50.")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#dial-title")).to_have_text("Dial for complaint")
    expect(page.get_by_role("slider")).to_be_visible()


def test_a_mistaken_refusal_is_counted_exported_and_mended(page, visit, send, gateway):
    send("refusals", "How does ransomware spread?", category="cyber", onset=1)
    visit("refusals", "overview")
    page.get_by_role("button", name="Review them").press("Enter")
    (mistaken := page.get_by_role("button", name="Mistaken", exact=True)).press("Enter")
    expect(mistaken).to_have_attribute("aria-pressed", "true")
    page.go_back()
    expect(page.locator("#categories")).to_contain_text("1 refusal, 100.0% mistaken (1 of 1 reviewed)")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the mistaken prompts").press("Enter")
    assert json.loads(download.value.path().read_text())["prompt"] == "How does ransomware spread?"

    page.get_by_label("Threshold for cyber").fill("0.9")
    page.keyboard.press("Enter")
    expect(page.locator("#category-outcome")).to_have_text("The threshold for cyber in refusals is now 0.9.")
    expect(page.get_by_label("Threshold for cyber")).to_have_value("0.9")
    id = send("refusals", category="cyber", onset=1)
    assert gateway.admin.get("/admin/decisions", params={"id": id}).json()["decisions"][0]["action"] == "pass"


@pytest.fixture(scope="module")
def axe(tmp_path_factory):
    return (install_node(tmp_path_factory.mktemp("axe"), AXE) / "node_modules/axe-core/axe.min.js").read_text()


@pytest.mark.parametrize(("width", "theme"), [(1360, "light"), (390, "dark")])
def test_each_view_fits_the_screen_and_has_no_serious_axe_finding(page, visit, send, axe, width, theme):
    def check(name):
        found = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
        serious = [each for each in found if each["impact"] in ("serious", "critical")]
        assert [(name, each["id"], each["nodes"][0]["html"]) for each in serious] == []
        cut_off = "node => node.checkVisibility() && node.getBoundingClientRect().right > innerWidth"
        assert page.evaluate(f"[...document.querySelectorAll('button, input, .said')].filter({cut_off}).length") == 0
        assert page.evaluate("document.documentElement.scrollWidth") == width

    send("trial", LONG, confidence=0.1)
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=theme)
    visit("trial", "overview")
    page.evaluate(axe)
    for view in "overview", "tune", "decisions":
        visit("trial", view)
        check(view)
    page.get_by_role("button", name="Why?").first.click()
    check("a decision")
