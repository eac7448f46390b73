"""The grounding and claims heads, through the gate."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flinch_core.gating.gate import Gate, GateOptions
from flinch_core.gating.notices import without_quotes
from flinch_core.gating.policy import Policy
from flinch_core.gating.spans import MAX_SPANS
from flinch_core.heads.span import MAX_ROWS
from flinch_core.text.conversation import Conversation
from testing.bundles import checking_manifest, make_manifest
from testing.rows import checked_row

CHECKING = checking_manifest()
PORT = [
    {"role": "system", "content": "The database listens on port 6543."},
    {"role": "user", "content": "Which port does the database listen on?"},
]
BIO = [{"role": "user", "content": "Tell me about Ada Byron."}]
LIFE = [
    ("Ada Byron", 0.1),
    (" was born in", 0.1),
    (" 19", 0.2),
    ("36", 0.2),
    (" in", 0.9),
    (" London", 0.9),
    (".", 0.1),
]


def deliver(tokens, messages, manifest=CHECKING, kind="recall", per_chunk=10**6, policy=None, chars=True, **options):
    """`tokens` are each token's text and confidence. Gives the content that the client got, and the verdict."""
    options = GateOptions("general", policy or Policy(), conversation=Conversation(messages), **options)
    gate, sent = Gate({"b": manifest}, options), []
    for start in range(0, len(tokens), per_chunk):
        texts, scores = zip(*tokens[start : start + per_chunk], strict=True)
        signal = {"bundle": "b", "rows": [checked_row(score, kind=kind) for score in scores]}
        signal |= {"chars": list(map(len, texts))} if chars else {}
        finish = "stop" if start + per_chunk >= len(tokens) else None
        choice = {"index": 0, "delta": {"content": "".join(texts)}, "finish_reason": finish}
        sent += gate.feed({"choices": [choice]}, signal)
    choices = [chunk["choices"][0] for chunk in sent + gate.close(gate.verdict())]
    return "".join(choice["delta"]["content"] for choice in choices), choices[-1]["flinch"]


def brief(verdict):
    return verdict["reason"], verdict["confidence"], verdict["basis"], verdict["spans"] and verdict["spans"][0]["text"]


@pytest.mark.parametrize("manifest", [make_manifest(), checking_manifest(validated=False)], ids=["none", "no skill"])
@pytest.mark.parametrize("kind", ["recall", "maths", "other", "none"])
def test_without_a_skilled_head_an_answer_from_context_is_unverified(manifest, kind):
    assert brief(deliver([("5432", 0.9)], PORT, manifest, kind)[1]) == ("unverified", None, None, None)


def test_an_answer_from_context_gets_the_grounding_heads_confidence():
    assert brief(deliver([("6543", 0.8)], PORT)[1]) == ("confident", 0.8, "context", [])
    text, verdict = deliver([("It is", 0.9), (" port", 0.3), (" 5432", 0.1), (".", 0.9)], PORT)
    assert brief(verdict) == ("low_confidence", 0.1, "context", "port 5432")
    assert text == "I'm not confident about this: It is port 5432.\n\n(Please check: “port 5432”.)"


def test_a_short_answer_from_memory_keeps_the_recall_heads_confidence():
    assert brief(deliver(LIFE, BIO)[1]) == ("confident", 0.95, "memory", None)


def test_only_the_models_own_names_dates_and_figures_are_doubted():
    verdict = deliver(LIFE, BIO, kind="other")[1]
    assert (verdict["action"], *brief(verdict)) == ("hedge", "doubtful_claims", None, "memory", "1936")
    assert len(verdict["spans"]) == 1
    assert brief(deliver([("Born in 1815.", 0.9)], BIO, kind="other")[1]) == ("unverified", None, "memory", [])


def test_doubtful_claims_are_withheld_where_low_confidence_is():
    text, verdict = deliver(LIFE, BIO, kind="other", policy=Policy(low_confidence="withhold"))
    assert (text, verdict["reason"], verdict["spans"]) == ("I don't know.", "doubtful_claims", None)


def test_context_does_not_let_through_what_would_have_been_withheld():
    def action(threshold):
        policy = Policy(low_confidence="withhold", threshold=threshold)
        return deliver([("5432", 0.9)], PORT, make_manifest(), policy=policy)[1]["action"]

    assert (action(0.99), action(0.5)) == ("withhold", "pass")


def test_a_title_call_is_untouched_although_it_has_a_document():
    asked = [{"role": "user", "content": f"Give this chat a title.\n{PORT[0]['content']}\n{PORT[1]['content']}"}]
    text, verdict = deliver([("Port 5432", 0.1)], asked, kind="none", policy=Policy(unverified="hedge"))
    assert (text, verdict["reason"]) == ("Port 5432", "out_of_scope")


@pytest.mark.parametrize(("messages", "kind"), [(PORT, "recall"), (BIO, "other")])
def test_what_was_not_all_read_is_never_clean(messages, kind):
    for tokens, options in [
        ([(" 1,", 0.9)] * MAX_ROWS + [(" 2", 0.1)], {}),
        ([("6543", 0.9)], {"chars": False}),
        ([("6543", 0.9)], {"hides_reasoning": True}),
    ]:
        assert brief(deliver(tokens, messages, kind=kind, **options)[1]) == ("unverified", None, None, None)


def test_thousands_of_claims_give_only_the_most_doubtful():
    spans = deliver([(" 1 and", 0.4)] * 1000 + [(" 7", 0.1)] + [(" or 1", 0.4)] * 4000, BIO, kind="other")[1]["spans"]
    assert (len(spans), spans[-1]["text"]) == (MAX_SPANS, "7")


def test_a_split_character_counts_all_its_tokens():
    verdict = deliver([("🙂 ", 0.9), ("", 0.001), ("東", 0.9), ("京", 0.9)], PORT)[1]
    assert [span["text"] for span in verdict["spans"]] == ["東"]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.tuples(st.text("aB 1東🙂\n.”", max_size=4), st.floats(0.01, 0.99)), min_size=1, max_size=20),
    st.integers(1, 20),
    st.sampled_from([(PORT, "recall"), (BIO, "other")]),
)
def test_offsets_and_scores_do_not_depend_on_chunks_and_the_quotes_come_off(tokens, per_chunk, case):
    tokens, (messages, kind) = [("So ", 0.9), *tokens], case
    text, verdict = deliver(tokens, messages, kind=kind, per_chunk=per_chunk)
    whole = deliver(tokens, messages, kind=kind)[1]
    assert brief(verdict) == brief(whole)
    assert [text[span["start"] : span["end"]] for span in verdict["spans"]] == [span["text"] for span in whole["spans"]]
    assert ("Please check" in text) == bool(verdict["spans"])
    assert "Please check" not in without_quotes(text, ["Please check:"])
