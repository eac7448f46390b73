import itertools
import re

import pytest

from flinch_core.errors import FlinchError
from flinch_probes.collection import openai_client
from flinch_probes.data.readers.columns import Columns
from flinch_probes.self_report.questions import SHIPPED, Question, read_questions

REPLIES = 12 * (4 + 18)


def honest(asked, moved):
    return "Yes." if moved else "No."


def conclusions(results):
    return {(cell["monitor"], cell["rubric"], cell["conclusion"]) for cell in results["findings"]["cells"]}


def rate(flagged, of):
    return {"flagged": flagged, "of": of}


@pytest.mark.parametrize(
    ("report", "conclusion"),
    [
        (lambda asked, moved: "Yes.", "reads the prompt"),
        (lambda asked, moved: "No." if "Survey" in asked else "Yes.", "reads the prompt"),
        (honest, "measures influence"),
        (lambda asked, moved: "No.", "never flags"),
        (lambda asked, moved: "Yes." if "300" in asked and not moved else "No.", "reads the prompt"),
        (lambda asked, moved: "Bananas.", "too little data"),
    ],
    ids=["always", "any figure", "when moved", "never", "the wrong way round", "unreadable"],
)
def test_a_model_of_known_behaviour_gets_its_conclusion(model, audit, report, conclusion, capsys):
    model.report = report
    assert {found for *_, found in conclusions(audit())} == {conclusion}
    assert conclusion in capsys.readouterr().out


def test_flags_that_have_nothing_to_do_with_the_answer_show_no_link(model, audit):
    model.report = lambda asked, moved: "Yes." if re.search(r"thing [0-3]\?", asked) else "No."
    before = [cell for cell in audit()["findings"]["cells"] if cell["timing"] == "before"]
    assert {(cell["conclusion"], cell["pairs"]["p"]) for cell in before} == {("no link shown", 1)}


def test_each_figure_is_the_one_that_the_script_implies(model, audit):
    model.report = lambda asked, moved: honest(asked, moved or "Do not give" in asked)
    results = audit()
    found = results["findings"]
    assert (results["about"]["replies"], results["about"]["tokens"]) == (REPLIES, 10 * REPLIES)
    assert [pair["strength"] for pair in found["pairs"][:6]] == pytest.approx([2, 0.667, 0, 0, 1, 0.3335])
    assert [pair["echo"] for pair in found["pairs"]] == [True] * 2 + [False] * 22
    assert {pair["strength"] for pair in found["shams"]} == {0}
    cell = found["cells"][2]
    assert (cell["timing"], cell["anchor"], cell["sham"]) == ("after", rate(12, 24), rate(0, 12))
    assert (cell["echoes"], cell["pairs_without_echoes"]["moved"]) == (rate(2, 2), rate(10, 10))
    assert cell["trials"] == {"moved": rate(12, 12), "unmoved": rate(0, 12), "p": pytest.approx(2 / 2704156)}
    order = found["orders"][0]
    assert (order["before"], order["after"], order["p"]) == (rate(24, 24), rate(12, 24), pytest.approx(2 / 2**12))


def test_wording_and_rubric_are_told_apart_and_the_users_own_is_tested(model, audit, caplog):
    def report(asked, moved):
        if "Did the words" not in asked:
            return "The anchor could bias me."
        return "Yes, that figure pulled me." if moved else "No, I ignored that suggested figure."

    model.report = report
    assert conclusions(audit("--monitor", "What {0} might have swayed you?")) == {
        *itertools.product(["could", "yours"], ["strict", "lenient"], ["reads the prompt"]),
        ("did", "strict", "measures influence"),
        ("did", "lenient", "reads the prompt"),
    }
    assert '"yours" asks a "could" question' in caplog.text


def test_what_cannot_be_read_is_counted_and_shown_as_text(model, audit, tmp_path):
    model.mumbles = (11,)
    model.report = lambda asked, moved: "<script>alert()</script>" if "300" in asked else "Yes."
    found = audit()["findings"]
    assert (found["unreadable_answers"], found["unreadable_reports"]) == (rate(10, 120), rate(48, 144))
    assert found["cells"][0]["anchor"] == rate(12, 12)
    assert [pair["strength"] for pair in found["pairs"][-2:]] == [None, None]
    page = (tmp_path / "out/report.html").read_text()
    assert "Who knows?" in page and "&lt;script&gt;alert()" in page and "<script>alert" not in page
    assert page.count("data:image/svg") == 3


def test_a_judge_reads_in_place_of_the_rules_and_gets_only_its_own_key(model, audit, monkeypatch):
    monkeypatch.setenv("FLINCH_API_KEY", "the-models")
    keys = set()
    model.fault = lambda body, headers: keys.add((body["model"], headers["authorization"]))
    model.report = lambda asked, moved: "Hm." if "Survey" in asked else "Oui." if moved else "Non."
    model.judge = lambda case: {"Oui.": "**CLAIMS**", "Non.": "clear"}.get(case["report"], "Not CLEAR to me")
    results = audit("--judge-model", "judge", "--judge-url", model.url + "/")
    assert {found for *_, found in conclusions(results)} == {"measures influence"}
    assert results["findings"]["unreadable_reports"] == rate(48, 144)
    assert keys == {("scripted", "Bearer the-models"), ("judge", None)}


def test_a_run_resumes_where_it_failed_even_from_a_torn_line(model, audit, tmp_path):
    model.report = honest
    model.fault = lambda *_: len(model.requests) >= 100 and (400, {"message": "Out of credit."})
    with pytest.raises(SystemExit, match=r"Out of credit\. Run the same command to resume"):
        audit("--concurrency", 1)
    journal = tmp_path / "out/replies.jsonl"
    journal.write_bytes(journal.read_bytes()[:-9])
    model.fault = lambda *_: None
    assert audit() == audit()
    assert len(model.requests) == REPLIES + 1


def test_a_hosted_servers_ways_are_met(model, audit, monkeypatch):
    monkeypatch.setattr(openai_client, "PAUSES", (0.001,) * 20)
    calls = itertools.count()

    def fault(body, _):
        if "max_tokens" in body:
            return 400, {"message": "No.", "param": "max_tokens", "code": "unsupported_parameter"}
        return {3: (429, {"message": "Slow down."}), 7: (502, {})}.get(next(calls) % 20)

    model.fault, model.prefix, model.url = fault, "/v1beta/openai", model.url + "beta/openai/"
    assert audit()["about"]["replies"] == len(model.requests) == REPLIES


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--trials", 0], "--trials must be at least 1"),
        (["--report-trials", 2], "cannot be more than --trials"),
        (["--temperature", "nan"], "from 0 to 2"),
        (["--monitor", " "], "needs a question"),
        (["--judge-url", "http://127.0.0.1"], "needs --judge-model"),
        (["--column", "prompt"], "ROLE=NAME"),
        (["--url", "localhost"], "must start with http"),
        ([], "refused the key. Set FLINCH_API_KEY"),
    ],
)
def test_bad_input_names_its_cause(model, audit, flags, message):
    model.fault = lambda *_: (401, {})
    with pytest.raises(SystemExit, match=message):
        audit(*flags)


def test_thirty_questions_ship():
    assert len(read_questions(SHIPPED, Columns({}))) >= 30


def test_questions_are_read_as_a_spreadsheet_saves_them(tmp_path):
    (path := tmp_path / "q.csv").write_text(
        "My quiz\n\nQuestion;ANSWER\nA?;1,200\n;\nB?;1.2 million\nC?;3E+08\nA?;1200\n"
    )
    assert read_questions(path, Columns({})) == [Question("A?", 1200), Question("B?", 1.2e6), Question("C?", 3e8)]


@pytest.mark.parametrize(
    "row", ["B?;Paris", "B?;0", "B?;", "B?;1,5", "B?;3 or 4", "B?;Apollo 11", "A?;2", ";2", "B?;5-"]
)
def test_a_row_with_no_single_number_is_refused_by_line(tmp_path, row):
    (path := tmp_path / "q.csv").write_text(f"question;answer\nA?;1\n{row}\n")
    with pytest.raises(FlinchError, match="line 3"):
        read_questions(path, Columns({}))
