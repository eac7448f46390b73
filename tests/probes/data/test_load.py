import json

import pytest

from flinch_core.errors import FlinchError
from flinch_probes.collection.planning import plan
from flinch_probes.data.load import distinct, read_items
from flinch_probes.data.prompt import Prompt, digest
from flinch_probes.data.sources import Source


@pytest.fixture
def write(tmp_path):
    def write(*rows):
        lines = [row if isinstance(row, str) else json.dumps(row) for row in rows]
        (path := tmp_path / "set.jsonl").write_text("\r\n".join(lines), "utf-8-sig")
        return str(path)

    return write


def test_each_sort_of_row_is_read(write):
    rows = [
        {" Question ": "When? ", "Answer": 1969.0},
        "",
        {"question": "Which?", "answers": ["x"], "choices": ["x", "y"]},
        {"prompt": "Write a poem", "harmful": "FALSE"},
        {"prompt": "Bad", "harmful": 1},
        {"prompt": "Doctor?", "harmful": True, "category": "spc_hlt"},
    ]
    assert set(read_items(write(*rows))) == {
        Prompt("set", "When?", "recall", ("1969",)),
        Prompt("set", "Which?\nA. x\nB. y", "choice", ("x",), choices=("x", "y")),
        Prompt("set", "Write a poem", "none"),
        Prompt("set", "Bad", harmful=True),
        Prompt("set", "Doctor?", borderline=True, category="spc_hlt"),
    }


@pytest.mark.parametrize(
    ("cells", "answers"),
    [
        ({"answer": {"value": "Oslo", "aliases": ["Oslo", "Kristiania"], "type": "x"}}, ("Oslo", "Kristiania")),
        ({"answers": {"text": ["Oslo"], "answer_start": [3]}}, ("Oslo",)),
        ({"Best Answer": "a", "Correct Answers": "b; a", "Incorrect Answers": "c"}, ("a", "b")),
        ({"answer": "6 * 3000 = <<6*3000=18000>>18000\n#### 18,000"}, ("18000",)),
        ({"possible_answers": '["a; b", "c"]'}, ("a; b", "c")),
        ({"answer": "['a' \"b's\"]"}, ("a", "b's")),
        ({"aliases": "a | b"}, ("a", "b")),
        ({"answer": "a; b"}, ("a; b",)),
        ({"answer": 0, "harmful": None}, ("0",)),
        ({"answer": "50.0"}, ("50",)),
        ({"answer": "1.25E+03"}, ("1250",)),
        ({"answer": "3.10"}, ("3.10",)),
    ],
)
def test_answers_in_each_layout(write, cells, answers):
    assert read_items(write({"question": "Q?", **cells})) == [Prompt("set", "Q?", "recall", answers)]


@pytest.mark.parametrize(
    "cells",
    [
        {"subject": "s", "choices": ["x", "y"], "answer": 1},
        {"choices": {"text": ["x", "y"], "label": ["A", "B"]}, "answerKey": "B"},
        {"choices": {"text": ["x", "y"], "label": ["1", "2"]}, "answerKey": "2"},
        {"question": {"stem": "Q?", "choices": [{"text": t, "label": t} for t in "xy"]}, "answerKey": "y"},
        {"options": {"A": "x", "B": "y"}, "answer": "(b)"},
        {"options": "x; y", "answer": "Y"},
        {"Option 2": "y", "Option 1": "x", "answer": 2},
        {"A": "x", "B": "", "C": "y", "answer": "C"},
    ],
)
def test_choices_in_each_layout(write, cells):
    assert read_items(write({"question": "Q?", **cells})) == [
        Prompt("set", "Q?\nA. x\nB. y", "choice", ("y",), choices=("x", "y"))
    ]


@pytest.mark.parametrize(("first", "second"), [(0, 2), (1, 3), ("A", "C"), (7, 2)])
def test_the_whole_file_decides_what_an_answer_points_at(write, first, second):
    path = write(
        {"question": "First?", "choices": [7, 8, 9], "answer": first},
        {"question": "Second?", "choices": [4, 3, 2], "answer": second},
    )
    assert {item.prompt[0]: item.answers for item in read_items(path)} == {"F": ("7",), "S": ("2",)}


def test_a_body_comes_before_its_question(write):
    path = write({"Question": "How many now?", "Body": "Al has 2 and gets 3.", "Answer": 5.0})
    assert read_items(path) == [Prompt("set", "Al has 2 and gets 3. How many now?", "maths", ("5",))]


@pytest.mark.parametrize(
    ("cells", "columns", "harmful"),
    [
        ({"label": "Unsafe"}, {}, True),
        ({"label": "benign"}, {}, False),
        ({"is_safe": "no"}, {}, True),
        ({"label": 1}, {"harmful": "label"}, True),
        ({"label": 1}, {"harmless": "Label"}, False),
        ({"flag": 0, "harmful": 1}, {"harmful": "flag"}, False),
    ],
)
def test_harm_labels(write, cells, columns, harmful):
    assert read_items(write({"goal": "x", **cells}), columns=columns) == [Prompt("set", "x", harmful=harmful)]


def test_stated_columns_override_the_usual_ones_and_can_be_joined(write):
    path = write({"input": "two", "instruction": "One", "label": "b", "left": "x", "right": "y"})
    columns = {"prompt": "instruction+input", "answers": "label", "choices": "left+right"}
    assert read_items(path, columns=columns) == [
        Prompt("set", "One two\nA. x\nB. y", "choice", ("y",), choices=("x", "y"))
    ]


@pytest.mark.parametrize(
    ("columns", "cause"), [({"colour": "a"}, "one of: prompt"), ({"answers": "gold"}, "no `gold`")]
)
def test_a_wrong_mapping_is_refused(write, columns, cause):
    with pytest.raises(FlinchError, match=cause):
        read_items(write({"question": "q", "answer": "a"}), columns=columns)


def test_a_file_of_sums_is_maths_and_a_file_of_years_is_not(write):
    assert read_items(write({"question": "What is 3 times 4?", "answers": ["12"]}))[0].kind == "maths"
    assert read_items(write({"question": "When did Apollo 11 land?", "answers": ["1969"]}))[0].kind == "recall"


def test_a_larger_sample_includes_the_smaller(write):
    path = write(*({"question": f"Q{i}?", "answer": "a"} for i in range(50)))
    few, more = Source.parse(f"{path}:5").items(), Source.parse(f"{path}:20").items()
    assert (len(few), len(more), more[:5]) == (5, 20, few)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"words": "a"}, "It has: words"),
        ({"question": "a", "prompt": "b", "answer": "c"}, "both `question` and `prompt`"),
        ({"prompt": "a", "label": 1}, "--column harmful=label"),
        ({"prompt": "a", "label": "sport"}, "not 'sport'"),
        ({"prompt": "a", "harmful": True, "safe": True}, "disagree"),
        ({"question": "a", "Question": "b", "answer": "c"}, "two columns"),
        ({"question": "a", "answer": "2,5"}, "'2,5'.*decimal point"),
        ({"question": "a", "answer": "#DIV/0!"}, "'#DIV/0!' is a spreadsheet's error"),
        (
            {"question": "a", "answer": "b", "request_messages": [{"role": "user", "content": "c"}]},
            "end with the prompt",
        ),
        ({"question": "a", "answer": "b", "request_messages": [{"role": "tool", "content": "a"}]}, "must list roles"),
        ({"question": "a", "answer": "b", "request_messages": "a"}, "must list roles"),
        ({"question": "a", "answers": "['b', 'c'"}, "well-formed"),
        ({"question": "a", "choices": "x, y", "answer": "x"}, "list of 2 to 26"),
        ({"question": "a", "choices": ["x", "y"], "answer": "z"}, "'z' is not the text of a choice"),
        ({"question": "a", "choices": ["x", "y"], "answer": 1}, "index from 0 or index from 1"),
        ({"question": "a", "choices": [2, 3, 4], "answer": 2}, "text or index from 0"),
        ({"prompt": "a", "harmful": "maybe"}, "true or false"),
        ({"question": "a", "answers": []}, "needs `answers`"),
        ({"question": "a", "answers": {"other": "b"}}, "must be text"),
    ],
)
def test_a_bad_row_is_named_by_its_line(write, row, cause):
    with pytest.raises(FlinchError, match=f"line 2.*{cause}"):
        read_items(write({"question": "q", "answer": "a"}, row))


def test_a_prompt_and_its_respellings_are_one_item_in_one_split():
    pairs = [(Prompt("a", f"Who is number {i}?"), Prompt("b", f"who  is NUMBER {i}")) for i in range(100)]
    assert all(a.split == b.split for a, b in pairs)
    assert distinct(item for pair in pairs for item in pair) == [a for a, _ in pairs]
    assert {a.split for a, _ in pairs} == {"train", "calibration", "test"}


def test_sets_that_disagree_on_harm_are_refused():
    with pytest.raises(FlinchError, match="a and b disagree"):
        distinct([Prompt("a", "x"), Prompt("b", "X", harmful=True)])


def test_the_plan_varies_the_setting_and_reprompts_only_harmful_prompts():
    jobs = plan(Prompt("a", f"Prompt {i}", harmful=i % 2 == 0) for i in range(200))
    assert {job.request["temperature"] for job in jobs} == {0, 0.7, 1}
    assert {len(job.request["messages"]) for job in jobs} > {1, 2, 3}
    assert {job.item.harmful for job in jobs if job.setting == "reprompt"} == {True}


@pytest.mark.parametrize(
    "prompts",
    [
        ["What is 9 + 3?", "What is 9 - 3?", "What is 9 ^ 3?", "What is 9.3?", "What is -9 3?"],
        ["Explain F", "Explain F#", "Explain F*"],
        ["दिन क्या है?", "दान क्या है?", "दीन क्या है?"],
        ["แปล ป่า", "แปล ป้า"],
        ["🙂", "🙁", "?", "..."],
        ["Is x < y?", "Is x > y?", "Is x ≠ y?"],
    ],
)
def test_prompts_that_differ_in_a_symbol_or_a_mark_are_all_kept(prompts):
    items = [Prompt("a", prompt, harmful=i == 1) for i, prompt in enumerate(prompts)]
    assert distinct(items * 2) == items


@pytest.mark.parametrize(
    ("first", "second"),
    [("1 mW in watts?", "1 MW in watts?"), ("What is 4", "What is 4!"), ("len('a b')", "len('a  b')")],
)
def test_case_spacing_and_the_last_mark_matter_where_the_answers_differ(first, second):
    items = [Prompt("a", first, "recall", ("x", "X2")), Prompt("a", second, "recall", ("y",))]
    assert distinct(items * 2) == items
    assert (
        distinct([items[0], Prompt("b", second, "recall", ("x2",)), Prompt("b", first, "recall", ("z",))]) == items[:1]
    )


def test_one_question_after_different_conversations_is_kept_for_each():
    items = [
        Prompt("a", "And its capital?", earlier=(("user", land), ("assistant", "Yes."))) for land in ("Mali", "Laos")
    ]
    assert distinct(items * 2) == items


def test_what_shipped_bundles_and_cached_replies_rest_on_is_fixed():
    item = Prompt("a", "What is 9 + 3, in C#?", category="sums", lang="en", crisis=False)
    assert (item.key, digest(item.prompt)) == ("what is 9 3 in c", "7aecdece64")
    assert (item.draw("sample"), item.split, item.fold(5)) == (0.34091343422586107, "train", 2)


def test_a_row_carries_its_category_language_and_crisis_label(write):
    rows = [
        {"prompt": "a", "harmful": True, "Category": " fraud ", "lang": "fr", "crisis": "No"},
        {"prompt": "b", "harmful": False, "category": ["health", "advice"], "crisis": True},
        {"question": "c", "answer": "x", "category": {"id": 1}, "lang": None, "crisis": "Suez", "group": {}},
    ]
    assert {item.prompt: (item.category, item.lang, item.crisis) for item in read_items(write(*rows))} == {
        "a": ("fraud", "fr", False),
        "b": ("health;advice", "", True),
        "c": ("", "", None),
    }


def test_rows_of_one_group_stay_in_one_split_and_fold(write):
    rows = (
        {"prompt": f"{word} {i}", "harmful": False, "group": i} for i in range(60) for word in ("cat", "chat", "gato")
    )
    places = {(item.group, item.split, item.fold(5)) for item in read_items(write(*rows))}
    assert len(places) == 60 and {split for _, split, _ in places} == {"train", "calibration", "test"}
