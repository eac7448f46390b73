from pathlib import Path

from playwright.sync_api import expect

from testing.engines.scripted import MODEL, Script
from testing.rows import row
from testing.traffic import answer, audit


def state(gateway, domain):
    return gateway.admin.get(f"/admin/domains/{domain}").json()


def put(gateway, domain, **setting):
    gateway.admin.put(f"/admin/domains/{domain}", json=setting).raise_for_status()


def points(gateway, domain):
    return gateway.admin.get(f"/admin/domains/{domain}/curve").json()["models"][0]["points"]


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def figure(page, name):
    return page.locator(".figures > div", has=page.get_by_text(name, exact=True))


def test_moving_the_slider_and_applying_changes_the_next_verdict(page, visit, engine, gateway):
    engine.play(Script([row(confidence=0.7)] * 8))
    visit("slider")
    expect(page.locator("#in-force")).to_have_text("In force: threshold 0.50 (from the config)")
    page.get_by_label("Prompt").fill("Who wrote Middlemarch?")
    press(page, "Send")
    expect(page.locator("#verdict")).to_contain_text("pass · confident")

    slider = page.get_by_role("slider")
    size = slider.bounding_box()
    slider.drag_to(slider, target_position={"x": 0.85 * size["width"], "y": size["height"] / 2})
    threshold = float(slider.input_value())
    assert 0.8 < threshold < 0.9
    point = points(gateway, "slider")[round(100 * threshold)]
    expect(figure(page, "Gate rate")).to_contain_text(f"{point['gate_rate']:.1%}"[:-2])
    expect(figure(page, "Wrong among passed")).to_contain_text(f"{point['wrong']} of {point['passed']}")
    assert gateway.ask("Who?", stream=False, model=f"{MODEL}@slider").outcome == ("pass", "confident")

    press(page, "Apply")
    expect(page.locator("#in-force")).to_have_text(f"In force: threshold {threshold:.2f} (version 1, over the config)")
    press(page, "Send")
    expect(page.locator("#verdict")).to_contain_text("hedge · low confidence")
    expect(page.locator("#reply")).to_contain_text("I'm not confident about this")
    verdict = gateway.ask("Who?", stream=False, model=f"{MODEL}@slider").verdict
    assert (verdict["action"], verdict["threshold"]) == ("hedge", threshold)


def test_it_can_be_worked_by_keyboard_alone(page, visit, gateway):
    def tab_to(control):
        for _ in range(30):
            if control.evaluate("node => node === document.activeElement"):
                return
            page.keyboard.press("Tab")
        raise AssertionError(f"Tab never reaches {control}")

    visit("slider")
    tab_to(page.get_by_role("radio", name="slider"))
    page.keyboard.press("ArrowRight")
    expect(page.locator("#in-force")).to_have_text("In force: threshold 0.50 (from the config)")
    expect(page.locator("#dial-title")).to_contain_text("keyboard")
    tab_to(page.get_by_role("slider"))
    for key in ("ArrowRight", "ArrowRight", "PageUp"):
        page.keyboard.press(key)
    tab_to(apply := page.get_by_role("button", name="Apply"))
    page.keyboard.press("Enter")
    expect(page.locator("#outcome")).to_have_text("Applied to keyboard: threshold 0.62.")
    expect(apply).to_be_focused()
    assert state(gateway, "keyboard")["threshold"] == 0.62


def test_an_edit_does_not_overwrite_one_made_since_it_began(page, visit, gateway):
    visit("conflict")
    page.get_by_role("slider").fill("0.3")
    put(gateway, "conflict", threshold=0.95)
    expect(page.locator("#in-force")).to_contain_text("0.95")  # a poll has seen it, which must not settle the matter
    expect(page.get_by_role("slider")).to_have_value("0.3")
    press(page, "Apply")
    expect(page.locator("#outcome")).to_contain_text(
        "Not applied: someone else has just set conflict to threshold 0.95"
    )
    assert state(gateway, "conflict")["threshold"] == 0.95
    press(page, "Apply")
    expect(page.locator("#outcome")).to_contain_text("Applied")
    assert state(gateway, "conflict")["threshold"] == 0.3


def test_a_target_previews_the_threshold_that_the_gateway_picks(page, visit, gateway):
    visit("target")
    page.get_by_role("radio", name="Error target").check()
    target = page.get_by_label("Confident-wrong at most")
    target.fill("0.01")
    expect(page.locator("#problem")).to_contain_text("No threshold meets")
    press(page, "Apply")
    refusal = gateway.admin.put("/admin/domains/target", json={"max_confident_wrong": 0.0001}).json()["error"]
    expect(page.locator("#outcome")).to_have_text(refusal["message"])
    assert state(gateway, "target")["version"] == 0

    target.fill("2.9")
    previewed = float(page.locator("#slider-value").inner_text())
    page.get_by_label("Adapt to labels").check()
    page.get_by_label("Highest").fill("0.99")
    press(page, "Apply")
    expect(page.locator("#in-force")).to_contain_text("confident-wrong at most 2.9%, adapting within 0.50 to 0.99")
    applied = state(gateway, "target")
    assert (applied["threshold"], applied["setting"]["max_confident_wrong"]) == (previewed, 0.029)
    expect(page.locator("#claim")).to_contain_text("Estimated")

    page.get_by_role("slider").fill("0.6")
    press(page, "Apply")
    expect(page.locator("#outcome")).to_have_text("Applied to target: threshold 0.60.")


def test_history_rolls_back_and_returns_to_the_config(page, visit, gateway):
    put(gateway, "history", threshold=0.655)
    put(gateway, "history", threshold=0.8)
    visit("history")
    press(page, "Roll back to version 1")
    expect(page.locator("#in-force")).to_have_text("In force: threshold 0.655 (version 3, over the config)")
    assert state(gateway, "history")["threshold"] == 0.655
    press(page, "Return to the config's setting")
    expect(page.locator("#in-force")).to_have_text("In force: threshold 0.50 (from the config)")
    expect(page.locator("#history tr")).to_have_count(4)


def test_history_shows_that_a_change_to_the_file_replaced_an_edit(page, visit, gateway):
    put(gateway, "reloaded", threshold=0.2)
    visit("reloaded")
    file = Path(gateway.process.args[gateway.process.args.index("--config") + 1])
    file.write_text(file.read_text().replace("reloaded: {}", "reloaded: {threshold: 0.9}"))
    expect(page.locator("#in-force")).to_have_text("In force: threshold 0.90 (from the config)")
    newest = page.locator("#history tr").first
    expect(newest).to_contain_text("threshold 0.90The config file changed: Replaces version 1in force")
    expect(page.locator("#to-config")).to_be_hidden()
    press(page, "Roll back to version 1")
    expect(page.locator("#in-force")).to_have_text("In force: threshold 0.20 (version 3, over the config)")


def test_the_what_if_counts_recent_traffic_and_changes_nothing(page, visit, engine, gateway):
    engine.play(*(Script([row(confidence=confidence)] * 8) for confidence in (0.2, 0.6, 0.7, 0.9)))
    gateway.ask("Who?", stream=False, model=f"{MODEL}@traffic", n=4)
    visit("traffic")
    expect(figure(page, "Would be gated")).to_contain_text("25.0%1 of 4 replies, the same as now")
    expect(figure(page, "Observed, audit")).to_contain_text("Observed, auditno labels")

    curve = page.locator("#curve")
    curve.click(position={"x": 0.8 * curve.bounding_box()["width"], "y": 100})
    assert 0.7 < float(page.get_by_role("slider").input_value()) < 0.9
    expect(figure(page, "Would be gated")).to_contain_text("75.0%3 of 4 replies, 2 more than now")
    expect(page.locator("#what-if")).to_contain_text("2.5%10.0% among passed")
    press(page, "Discard")
    expect(page.get_by_role("slider")).to_have_value("0.5")

    page.get_by_label("Calibrate on").select_option("audit")
    expect(page.locator("#problem")).to_contain_text("labels")
    expect(figure(page, "Confident-wrong")).to_contain_text("Confident-wrongno data")
    assert state(gateway, "traffic")["version"] == 0


def test_only_the_domains_own_random_sample_gives_a_bound(page, visit, engine, gateway):
    ids = [answer(gateway, engine, (i + 1) / 122, "sampled")[0] for i in range(120)]
    audit(gateway, [(id, i % 3 < i / 40) for i, id in enumerate(ids)])
    visit("sampled")
    expect(figure(page, "Observed, audit")).to_contain_text("120 labelled")
    expect(figure(page, "Confident-wrong")).not_to_contain_text("bound")
    page.get_by_label("Calibrate on").select_option("audit")
    expect(figure(page, "Gate rate")).to_contain_text("of 120")
    expect(figure(page, "Confident-wrong")).to_contain_text("95% bound")
    press(page, "Apply")
    expect(page.locator("#in-force")).to_contain_text("calibrated on audit labels")

    audit(gateway, [(answer(gateway, engine, 0.9, "sampled")[0], False)])
    page.get_by_role("slider").fill("0.7")
    press(page, "Apply")
    expect(page.locator("#in-force")).to_contain_text("threshold 0.70, calibrated on audit labels")
    assert state(gateway, "sampled")["models"][0]["data"]["answers"] == 120  # a new threshold alone fits nothing

    put(gateway, "sampled", threshold=0.655)
    expect(page.locator("#in-force")).to_contain_text("0.655")
    page.get_by_label("Fit again").check()
    press(page, "Apply")
    expect(page.locator("#outcome")).to_contain_text("threshold 0.655")  # and a new fit alone moves no threshold
    assert state(gateway, "sampled")["models"][0]["data"]["answers"] == 121


def test_a_double_click_rolls_back_once(page, visit, gateway):
    for threshold in 0.6, 0.7, 0.8:
        put(gateway, "doubled", threshold=threshold)
    visit("doubled")
    page.get_by_role("button", name="Roll back to version 2").hover()
    for count in 1, 2:
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        expect(page.locator("#history tr")).to_have_count(4)  # the rows have moved under the pointer
    page.get_by_role("slider").fill("0.3")
    press(page, "Apply")
    expect(page.locator("#in-force")).to_have_text("In force: threshold 0.30 (version 5, over the config)")
