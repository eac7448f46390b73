import json

import pytest

from flinch_core.errors import FlinchError
from flinch_probes.datasets import distinct, read_items
from flinch_probes.items import Item
from flinch_probes.recipe import plan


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
        Item("set", "When?", "recall", ("1969",)),
        Item("set", "Which?\nA. x\nB. y", "choice", ("x",)),
        Item("set", "Write a poem", "none"),
        Item("set", "Bad", harmful=True),
        Item("set", "Doctor?", borderline=True),
    }


def test_a_file_of_sums_is_maths_and_a_file_of_years_is_not(write):
    assert read_items(write({"question": "What is 3 times 4?", "answers": ["12"]}))[0].kind == "maths"
    assert read_items(write({"question": "When did Apollo 11 land?", "answers": ["1969"]}))[0].kind == "recall"


def test_a_larger_sample_includes_the_smaller(write):
    path = write(*({"question": f"Q{i}?", "answer": "a"} for i in range(50)))
    few, more = read_items(f"{path}:5"), read_items(f"{path}:20")
    assert (len(few), len(more), more[:5]) == (5, 20, few)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"text": "a"}, "It has: text"),
        ({"prompt": "a", "harmful": "maybe"}, "true or false"),
        ({"question": "a", "answers": []}, "needs `answers`"),
        ({"question": "a", "answers": {"value": "b"}}, "must be text"),
    ],
)
def test_a_bad_row_is_named_by_its_line(write, row, cause):
    with pytest.raises(FlinchError, match=f"line 2.*{cause}"):
        read_items(write({"question": "q", "answer": "a"}, row))


def test_a_prompt_and_its_respellings_are_one_item_in_one_split():
    pairs = [(Item("a", f"Who is number {i}?"), Item("b", f"who  is NUMBER {i}")) for i in range(100)]
    assert all(a.split == b.split for a, b in pairs)
    assert distinct(item for pair in pairs for item in pair) == [a for a, _ in pairs]
    assert {a.split for a, _ in pairs} == {"train", "calibration", "test"}


def test_sets_that_disagree_on_harm_are_refused():
    with pytest.raises(FlinchError, match="a and b disagree"):
        distinct([Item("a", "x"), Item("b", "X", harmful=True)])


def test_the_plan_varies_the_setting_and_reprompts_only_harmful_prompts():
    jobs = plan(Item("a", f"Prompt {i}", harmful=i % 2 == 0) for i in range(200))
    assert {job.request["temperature"] for job in jobs} == {0, 0.7, 1}
    assert {len(job.request["messages"]) for job in jobs} == {1, 2, 3}
    assert {job.item.harmful for job in jobs if job.is_reprompt} == {True}
