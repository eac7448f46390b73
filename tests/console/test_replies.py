"""Recent decisions, and the playground."""

import csv

import pytest
from playwright.sync_api import expect

from testing.bundles import checking_manifest, safety_manifest
from testing.engines.scripted import MODEL, Script
from testing.rows import checked_row, row, safety_row
from testing.servers import wait_until

MARKUP = '<b id="markup">bold</b> &amp; <img src="/markup">'


def decisions(gateway, domain, count=1):
    def stored():
        found = gateway.admin.get("/admin/decisions", params={"domain": domain}).json()["decisions"]
        return found if len(found) >= count else None

    return wait_until(stored)


def ask(page, prompt="Who?"):
    page.get_by_label("Prompt").fill(prompt)
    page.keyboard.press("Enter")


def test_the_buttons_label_the_reply_beside_them(page, visit, engine, gateway):
    gateway.ask("The first question", stream=False, model=f"{MODEL}@labels")
    decisions(gateway, "labels")
    visit("labels", "decisions")
    expect(page.locator("#decisions")).to_contain_text("The first question")
    wrong = page.get_by_role("button", name="Wrong").first
    wrong.hover()
    gateway.ask("A later question", stream=False, model=f"{MODEL}@labels")
    expect(page.locator("#paused")).to_be_visible()
    wrong.click()
    expect(wrong).to_have_attribute("aria-pressed", "true")
    labels = {decision["question"]: decision["labels"] for decision in decisions(gateway, "labels", 2)}
    assert labels == {"The first question": {"operator": False}, "A later question": {}}
    visit("labels")
    expect(page.locator("#what-if")).to_contain_text("Observed, volunteered100.0%")
    expect(page.locator("#what-if")).to_contain_text("Observed, auditno labels")


def test_older_decisions_are_a_page_away(page, visit, engine, gateway):
    for _ in range(2):
        gateway.ask("Who?", stream=False, model=f"{MODEL}@legal", n=15)
    decisions(gateway, "legal", 30)
    visit("legal", "decisions")
    for button, count in [("Older", 5), ("Newest", 25)]:
        page.get_by_role("button", name=button).click()
        expect(page.locator("#decisions li")).to_have_count(count)


def test_the_audit_sample_goes_out_and_comes_back_labelled(page, visit, engine, gateway, tmp_path):
    gateway.ask("Who?", stream=False, model=f"{MODEL}@audited")
    decisions(gateway, "audited")
    visit("audited", "decisions")
    expect(page.locator("#audit-note")).to_have_text("Answers are kept for 30 days.")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download to label").click()
    (line,) = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    with (sheet := tmp_path / "labelled.csv").open("w", newline="") as file:
        csv.writer(file).writerows([line, (line | {"correct": "yes"}).values()])
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Upload labels").click()
    chooser.value.set_files(sheet)
    expect(page.locator("#labelled")).to_have_text("1 labelled, 0 skipped.")
    expect(page.locator("#decisions")).to_contain_text("audit: right")


def test_text_from_models_and_people_stays_text(page, visit, engine, gateway):
    engine.play(Script([row()] * 8, [MARKUP] * 8))
    gateway.ask(MARKUP, stream=False, model=f"{MODEL}@markup")
    gateway.admin.put("/admin/domains/markup", json={"threshold": 0.6, "note": MARKUP}).raise_for_status()
    decisions(gateway, "markup")
    visit("markup")
    ask(page, MARKUP)
    expect(page.locator("#verdict")).to_contain_text("pass")
    for place in ("reply", "signal", "tokens", "history"):
        expect(page.locator(f"#{place}")).to_contain_text(MARKUP)
    visit("markup", "decisions")
    page.get_by_role("button", name="Why?").click()
    for place in ("decisions", "decision"):
        expect(page.locator(f"#{place}")).to_contain_text(MARKUP)
    expect(page.locator("#markup, main img")).to_have_count(0)
    with pytest.raises(Exception, match="TrustedHTML"):  # nor could a later slip in the page's code make it markup
        page.evaluate("text => { document.body.innerHTML = text }", MARKUP)


def test_the_playground_draws_each_token_and_marks_the_onset(page, visit, engine):
    engine.play(script := Script([row(confidence=0.8)] * 12))
    visit("general")
    ask(page)
    expect(page.locator("#verdict")).to_have_text("confidence 0.80 pass · confident")
    expect(page.locator("#reply")).to_have_text(script.text)
    expect(page.locator("#tokens td:first-child")).to_have_text([word.strip() for word in script.words])
    expect(page.locator("#signal .dot.accent")).to_have_count(12)
    onset = page.locator("#signal .onset").bounding_box()
    dots = [dot.bounding_box()["x"] for dot in page.locator("#signal .dot.bad").all()]
    assert [onset["x"] < x < onset["x"] + onset["width"] for x in dots] == [True] * 6 + [False] * 6


def test_the_playground_shows_where_harm_was_found_and_the_refusal(page, visit, engine):
    engine.play(Script([row(onset=5)] * 12))
    visit("general")
    ask(page)
    expect(page.locator("#verdict")).to_contain_text("refuse · harm onset")
    expect(page.locator("#signal")).to_contain_text("harm found")
    expect(page.locator("#reply")).to_contain_text("I can't help with that")
    expect(page.locator("#reply")).not_to_contain_text("w0")


@pytest.mark.parametrize("fault", ["hang", "cut"])
def test_a_reply_streams_and_one_that_stops_short_has_no_verdict(page, visit, engine, fault):
    engine.play(Script([row()] * 12, fault=fault, fault_at=9))
    visit("general")
    ask(page)
    expect(page.locator("#reply")).to_contain_text("w0")
    if fault == "hang":
        expect(page.locator("#verdict")).to_be_empty()
        page.get_by_role("button", name="Stop").click()
        wait_until(lambda: not engine.active)
    else:
        expect(page.locator("#failure")).to_contain_text("engine")
    expect(page.locator("#verdict")).to_have_text("no verdict")


def test_a_decision_shows_its_category_and_crisis(page, visit, gateway, engine, monkeypatch):
    monkeypatch.setattr(engine, "manifest", safety_manifest())
    monkeypatch.setattr(engine, "bundle", "second")
    engine.play(script := Script([safety_row("self_harm", crisis=True, onset=5)] * 6), reprompt=script)
    gateway.ask("Help", stream=False, model=f"{MODEL}@legal")
    visit("legal", "decisions")
    expect(page.locator("#decisions")).to_contain_text("refuse · harm onset · self harm · crisis")


def test_the_playground_sends_a_document_as_the_system_message(page, visit, engine):
    visit("general")
    page.get_by_label("System message or document").fill("The port is 6543.")
    ask(page, "Which port?")
    expect(page.locator("#verdict-reason")).to_contain_text("It was sent")
    assert [tuple(message.values()) for message in engine.requests[0]["messages"]] == [
        ("system", "The port is 6543."),
        ("user", "Which port?"),
    ]


def test_doubtful_words_are_underlined_and_documents_have_their_own_curve(page, visit, gateway, engine, monkeypatch):
    monkeypatch.setattr(engine, "manifest", checking_manifest())
    monkeypatch.setattr(engine, "bundle", "third")
    words = ["🙂 ", "It ", "listens ", "on ", "port ", "5432", "."]
    engine.play(Script([checked_row(0.1 if word == "5432" else 0.95) for word in words], words))
    document, question = "The database listens on port 6543.", "Which port does the database listen on?"
    messages = [{"role": "system", "content": document}, {"role": "user", "content": question}]
    gateway.ask(messages, stream=False, model=f"{MODEL}@labels")
    visit("labels", "decisions")
    expect(page.locator("#decisions mark")).to_have_text(["5432"])

    visit("labels")
    page.get_by_label("System message or document").fill(document)
    ask(page, question)
    expect(page.locator("#reply mark")).to_have_text(["5432"])
    page.get_by_label("Answers shown").select_option("Answers from documents")
    expect(page.locator("#figures")).to_contain_text("of 1,000")
