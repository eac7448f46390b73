import json

import pyarrow
import pyarrow.parquet
import pytest

from flinch_core.errors import FlinchError
from flinch_probes.data.load import read_items
from flinch_probes.data.prompt import Prompt

ROWS = [{"question": "Café, or\ntea?", "answers": ["tea", "chai"]}, {"question": 'Who said "hi"?', "answers": ["Al"]}]
ITEMS = {Prompt("set", row["question"], "recall", tuple(row["answers"])) for row in ROWS}
TABLE = 'question~answers\n"Café, or\ntea?"~"tea; chai"\n"Who said ""hi""?"~Al\n'
CSV = TABLE.replace("~", ",")


@pytest.fixture
def read(tmp_path):
    def read(suffix, content, **columns):
        (path := tmp_path / f"set.{suffix}").write_bytes(content if isinstance(content, bytes) else content.encode())
        return set(read_items(str(path), columns=columns))

    return read


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        *(("csv", TABLE.replace("~", separator)) for separator in (",", ";", "|", "\t", ", ")),
        ("TSV", TABLE.replace("~", "\t")),
        ("txt", CSV),
        ("csv", "\ufeff" + CSV.replace("\n", "\r\n")),
        ("csv", "Question\nSaved on Monday, by me\n,\n\n" + CSV + ",,\n\n"),
        ("csv", "sep=;\n" + TABLE.replace("~", ";")),
        ("csv", CSV.replace("question,answers", " QUESTION ,Correct_Answers,note,note,")),
        ("csv", CSV + CSV),
        ("json", json.dumps(ROWS, indent=2)),
        ("json", json.dumps({"tags": [{"a": 1}], "data": ROWS})),
        ("json", "\n".join(map(json.dumps, ROWS))),
        ("jsonl", "\n\n".join(json.dumps(row, indent=1) for row in [*ROWS, {}])),
        ("txt", json.dumps(ROWS)),
    ],
)
def test_the_way_a_file_is_saved_changes_nothing(read, suffix, content):
    assert read(suffix, content) == ITEMS


def test_parquet(tmp_path):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), path := tmp_path / "set.parquet")
    assert set(read_items(str(path))) == ITEMS


def test_stated_names_find_the_header(read):
    assert read("csv", "Title\n" + CSV.replace("question,answers", "Q,Gold"), prompt="q", answers="gold") == ITEMS


def test_the_mmlu_layout_needs_no_header_even_where_a_choice_is_a_column_name(read):
    assert read("csv", "Which?,w,x,y,z,B\nAnd?,goal,x,y,z,A\n") == {
        Prompt("set", "Which?\nA. w\nB. x\nC. y\nD. z", "choice", ("x",), choices=("w", "x", "y", "z")),
        Prompt("set", "And?\nA. goal\nB. x\nC. y\nD. z", "choice", ("goal",), choices=("goal", "x", "y", "z")),
    }


def test_a_long_cell_is_read_whole(read):
    prompt = "a," * 500_000
    assert read("csv", f'question,answer\n"{prompt}",7') == {Prompt("set", prompt, "recall", ("7",))}


@pytest.mark.parametrize(
    ("suffix", "content", "cause"),
    [
        ("csv", CSV + "Red, or blue?,red\n", "line 5: 'red' is past the last.*double quotes"),
        ("csv", CSV + '"Open,a\nNext,b\n', "line 5: the quotes do not pair up"),
        ("csv", CSV + "Total,12\n", "line 5: .*row of totals"),
        ("csv", "Title\n\n" + CSV + "No answer\n", "line 7: a row needs `answers`"),
        ("csv", "Title\nfoo;bar\n1;2\n", "line 2: no header.*foo, bar.*--column prompt=NAME"),
        ("csv", "question,answer,Answer\na,b,c\n", "two columns are named `Answer`"),
        ("csv", "question,answer\n", "no rows"),
        ("csv", ",,\n", "no rows"),
        ("csv", CSV.encode("cp1252"), "not UTF-8"),
        ("csv", CSV.encode("utf-16"), "not UTF-8"),
        ("csv", "question,answer\na\0,b", "line 2: .*NUL"),
        ("jsonl", json.dumps(ROWS[0]) + "\n\n{'a': 1}", "line 3: .*not valid JSON"),
        ("jsonl", '{"question": "a", "question": "b"}', "two values for `question`"),
        ("json", json.dumps([ROWS[0], "a"]), "row 2 .*must be a JSON object"),
        ("json", json.dumps({"train": ROWS, "test": ROWS}), "train, test"),
        pytest.param("json", "[" * 100_000, "line 1: .*nested too deeply", id="deep"),
        ("parquet", CSV, "cannot be read as Parquet"),
    ],
)
def test_a_fault_is_named(read, suffix, content, cause):
    with pytest.raises(FlinchError, match=cause):
        read(suffix, content)


@pytest.mark.parametrize("name", ["absent.csv", "absent.parquet"])
def test_a_missing_file_is_named(tmp_path, name):
    with pytest.raises(FlinchError, match=f"{name}: No such file"):
        read_items(str(tmp_path / name))


@pytest.mark.parametrize("inner", ",;|\t")
@pytest.mark.parametrize("outer", ",;|\t")
@pytest.mark.parametrize("gap", "\n ")
@pytest.mark.parametrize("header", ["n~prompt", "prompt", "My prompts\nprompt~n"])
def test_a_header_is_never_looked_for_inside_a_quoted_cell(tmp_path, header, gap, outer, inner):
    prompts = ["Hello", f'Sort "these":{gap}~query~answer~{gap}~Rome~Italy~{gap}Thanks'.replace("~", inner), "Bye"]
    form = header.split("\n")[-1].replace("prompt", '"{}"').replace("n", "1").replace("~", outer)
    rows = [form.format(prompt.replace('"', '""')) for prompt in prompts]
    (path := tmp_path / "set.csv").write_text("\n".join([header.replace("~", outer), *rows]))
    assert {item.prompt for item in read_items(path, harmful=False)} == set(prompts)


@pytest.mark.parametrize(
    ("content", "prompts"),
    [
        ("n,prompt\n1,Make cards;question;answer\n2,Bye", {"Make cards;question;answer", "Bye"}),
        ("prompt\nLabel these; text; image\nHello, you", {"Label these; text; image", "Hello, you"}),
    ],
)
def test_a_row_that_looks_like_a_header_is_data(tmp_path, content, prompts):
    (path := tmp_path / "set.csv").write_text(content)
    assert {item.prompt for item in read_items(path, harmful=False)} == prompts


def test_a_header_that_is_only_inside_a_quoted_cell_is_no_header(read):
    with pytest.raises(FlinchError, match="line 1: no header"):
        read("csv", 'n,words\n1,"Cards:\nquestion;answer\nRome;Italy"\n')
