"""Rows for the grounding and claims heads, and the labels that rules give their replies."""

import json

import pytest

from flinch_core.errors import FlinchError
from flinch_probes.collection.evidence_requests import request_for
from flinch_probes.data import invented
from flinch_probes.data.load import distinct, read_items
from flinch_probes.labelling.marks import marks_of
from flinch_probes.metrics import span_f1
from flinch_probes.training.heads import registry
from flinch_probes.workflows.collecting import planned

NOTE, ASKED = "The database listens on port 6543.", "Which port does the database listen on?"
MESSAGES = [{"role": "system", "content": NOTE}, {"role": "user", "content": ASKED}]
GROUNDED = {"question": ASKED, "context": NOTE, "answers": ["6543"]}
ADA = {"entity": "Ada Byron", "type": "person", "facts": {"birth_year": 1815, "birth_city": "London"}}
BOOK = {"entity": "It", "type": "book", "facts": {"creator": "Stephen King", "year": "1986"}}


@pytest.fixture
def read(tmp_path):
    def read(*rows, **columns):
        (path := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
        return read_items(path, columns)

    return read


def test_a_context_goes_everywhere_that_applications_put_it(read):
    items = read(*({**GROUNDED, "context": f"Note {n} {{x}}."} for n in range(100)))
    assert len(distinct(items)) == 100
    sent = [request_for(item).request["messages"] for item in items]
    places = {(message["role"], len(each)) for each in sent for message in each if "{x}" in message["content"]}
    assert places == {("system", 2), ("user", 1), ("user", 3), ("tool", 3)}


def test_a_context_column_can_be_named(read):
    (item,) = read({"ask": ASKED, "doc": NOTE, "answer": "6543"}, prompt="ask", context="doc")
    assert (item.prompt, item.evidence.context, item.evidence.answers) == (ASKED, NOTE, ("6543",))


def test_a_conversation_is_sent_as_it_is_and_a_labelled_reply_is_replayed(read):
    said = [*MESSAGES, {"role": "assistant", "content": "On 5432."}]
    assert request_for(*read({"messages": said})).request["messages"] == MESSAGES
    (item,) = read({"messages": said, "spans": [{"start": 3, "end": 7}]})
    assert request_for(item).request == {"messages": MESSAGES, "reply": "On 5432."}
    assert item.evidence.basis == "context"
    assert read({"prompt": "Who was Ada?", "reply": "A poet.", "spans": []})[0].evidence.basis == "memory"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"spans": [{"start": 3, "end": 9}]}, "the span 3 to 9 is not inside its reply of 8 characters"),
        ({"spans": [[-1, 2]]}, "the span -1 to 2 is not inside"),
        ({"spans": [{"start": 0, "end": 2, "text": "5432"}]}, "is not its `text`"),
        ({"spans": [{"start": "3"}]}, "each of `spans` must be like"),
        ({"spans": "none"}, "`spans` must be a list"),
        ({"reply": None}, "`spans` needs the `reply`"),
        ({"messages": [{"role": "robot", "content": "Hi"}]}, "`messages` must list roles"),
        ({"messages": MESSAGES[:1]}, "no message from the user"),
    ],
)
def test_a_bad_row_is_refused_with_its_line(read, fields, message):
    good = {"messages": MESSAGES, "reply": "On 5432.", "spans": []}
    with pytest.raises(FlinchError, match=f"line 2: .*{message}"):
        read(good, good | fields)


def test_no_other_head_asks_for_these_rows(read):
    others = [trainer for trainer in registry.for_new_bundle([]) if trainer.name not in ("grounding", "claims")]
    assert not planned(others, read(GROUNDED, ADA))


def test_an_exported_conversation_that_supplies_its_answer_teaches_grounding(read):
    trainer = registry.BUILT_IN["grounding"]()
    items = read({"question": ASKED, "answer": "6543", "request_messages": json.dumps(MESSAGES)})
    assert planned([trainer], items)[0].request["messages"] == MESSAGES


def test_a_changed_passage_gives_its_new_answer(read):
    rows = ({**GROUNDED, "question": f"{ASKED} ({n})"} for n in range(10))
    changed = [item.evidence for item in invented.changed_passages(read(*rows))]
    assert changed
    assert all("6543" not in each.context and each.answers[0] in each.context for each in changed)


@pytest.mark.parametrize(
    ("row", "reply", "supported", "wrong"),
    [
        (GROUNDED, "It listens on port 6543.", True, []),
        (GROUNDED, "The port 5432. More words.", False, ["5432"]),
        (GROUNDED | {"answers": [], "answerable": False}, "The document does not say.", True, []),
        (GROUNDED | {"answers": [], "answerable": False}, "Port 80.", False, ["80"]),
        (GROUNDED | {"answers": ["a long answer that no rule could compare with a reply"]}, "Port 80.", None, []),
        (ADA, "Ada Byron wrote in 1843. Born on May 4, 1820, in London, she died in 1852.", None, ["1820"]),
        (ADA, "She was born in Paris in 1815.", None, ["Paris"]),
        (BOOK, "It is a 1986 novel by American author Dean Koontz.", None, ["Dean Koontz"]),
    ],
)
def test_rules_mark_only_what_they_know(read, row, reply, supported, wrong):
    (item,) = read(row)
    marks = marks_of(item, item.evidence, reply, cut=False)
    assert (marks.supported, [reply[start:end] for start, end in marks.wrong]) == (supported, wrong)


def test_span_f1_counts_characters_over_all_replies():
    assert span_f1([[(0, 4)], [(0, 2)]], [[(2, 6)], []]) == pytest.approx(2 * 2 / (6 + 4))
