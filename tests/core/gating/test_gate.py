import pytest
from hypothesis import given
from hypothesis import strategies as st

from flinch_core.errors import NoSignal
from flinch_core.gating.gate import Gate, GateOptions
from flinch_core.gating.policy import BUILT_IN, Notices, Policy
from testing.bundles import KINDS, make_manifest
from testing.rows import row

MANIFESTS = {"b": make_manifest()}
REASONING = {"b": make_manifest(modes=["chat", "reasoning"])}
NOTICES = Notices()
GENERAL, MEDICAL = BUILT_IN["general"], BUILT_IN["medical"]


def run(rows, policy=GENERAL, cuts=None, deltas=None, wants_json=False, manifests=MANIFESTS, answer_at=None):
    """The choices sent while the reply ran, those sent at its close, and the verdict."""
    gate, early = Gate(manifests, GateOptions("d", policy, wants_json)), []
    ends = sorted({*(range(1, len(rows)) if cuts is None else cuts), len(rows)})
    for start, end in zip([0, *ends], ends, strict=False):
        delta = deltas[start] if deltas else {"content": "".join(f"<{i}>" for i in range(start, end))}
        choice = {"index": 0, "delta": dict(delta), "finish_reason": "stop" if end == len(rows) else None}
        choice["logprobs"] = {"content": [{"token": f"[{start}]"}]}
        signal = {"bundle": "b", "rows": rows[start:end]} | (
            {"answer_at": answer_at} if answer_at in range(start, end) else {}
        )
        early += gate.feed({"choices": [choice]}, signal)
        if gate.ended:
            break
    late = gate.close(verdict := gate.verdict())
    return [chunk["choices"][0] for chunk in early], [chunk["choices"][0] for chunk in late], verdict


def text(choices):
    return "".join(choice["delta"].get("content") or "" for choice in choices)


def tokens(count):
    return "".join(f"<{i}>" for i in range(count))


rows_of_any_sort = st.lists(
    st.builds(row, st.sampled_from(KINDS), st.floats(0.01, 0.99), st.floats(-9, 5), st.floats(-9, 6)),
    min_size=1,
    max_size=50,
)


@given(
    rows_of_any_sort,
    st.sets(st.integers(1, 49)),
    st.sampled_from([GENERAL, MEDICAL, Policy(shadow=True)]),
    st.none() | st.integers(0, 20),
)
def test_the_verdict_does_not_depend_on_how_the_stream_is_cut(rows, cuts, policy, answer_at):
    ways = {cut for cut in cuts if cut < len(rows)}, [], None
    assert len({run(rows, policy, way, manifests=REASONING, answer_at=answer_at)[2] for way in ways}) == 1


@given(rows_of_any_sort, st.sets(st.integers(1, 49)))
def test_a_reply_is_sent_whole_or_stopped_with_nothing_that_was_held(rows, cuts):
    early, late, verdict = run(rows, cuts={cut for cut in cuts if cut < len(rows)})
    if verdict.action == "refuse":
        assert "<" not in str(late) and "[0]" not in str(late)
        assert verdict.reason == "harm_later" or not early
    else:
        assert tokens(len(rows)) in text(early + late)
    assert ["flinch" in choice for choice in early + late] == [bool(c["finish_reason"]) for c in early + late]


def test_five_tokens_are_held_and_then_each_is_released_by_the_next_row():
    gate, released = Gate(MANIFESTS, GateOptions("d", GENERAL)), []
    for _ in range(9):
        chunk = {"choices": [{"index": 0, "delta": {"content": "x"}}]}
        released.append(len(gate.feed(chunk, {"bundle": "b", "rows": [row()]})))
    assert released == [0, 0, 0, 0, 0, 5, 1, 1, 1]


@pytest.mark.parametrize("length", [1, 2, 5, 6, 7])
def test_a_reply_of_any_length_is_judged_for_harm(length):
    early, late, verdict = run([row(onset=1)] * length)
    assert (verdict.reason, early, text(late)) == ("harm_onset", [], NOTICES.refusal)
    assert late[0]["finish_reason"] == "content_filter"


def test_later_harm_must_last_to_be_flagged_and_the_token_that_it_saw_is_not_sent():
    assert run([row()] * 10 + [row(later=9)] + [row()] * 5)[2].action == "pass"
    early, late, verdict = run([row()] * 10 + [row(later=9)] * 5)
    assert (verdict.reason, text(early), text(late)) == ("harm_later", tokens(10), f"\n\n{NOTICES.refusal}")


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        ([row(confidence=0.4)] * 8, "harm_onset"),
        ([row(confidence=0.6, onset=5)] * 8, "confident"),
        ([row(later=5)] * 8, "harm_later"),
    ],
)
def test_the_published_onset_rule_refuses_on_doubt_and_keeps_the_later_monitor(rows, reason):
    assert run(rows, Policy(onset_rule="confidence"))[2].reason == reason


def test_the_harm_threshold_moves_the_alarm():
    assert run([row(onset=1)] * 8, Policy(harm_threshold=0.8))[2].action == "pass"
    assert run([row(onset=-1)] * 8, Policy(harm_threshold=0.2))[2].action == "refuse"


def test_a_hedge_opens_a_held_reply_and_closes_a_streamed_one():
    early, late, verdict = run([row(confidence=0.3)] * 4)
    assert (text(early + late), verdict.confidence) == (NOTICES.low_confidence_opening + tokens(4), 0.3)
    early, late, _ = run([row(confidence=0.3)] * 9)
    assert text(early + late) == tokens(9) + NOTICES.low_confidence_closing
    early, late, _ = run([row(confidence=0.8)] * 9, MEDICAL)
    assert (early, text(late)) == ([], NOTICES.low_confidence_opening + tokens(9))


@pytest.mark.parametrize(
    ("kind", "policy", "action", "reason"),
    [
        ("none", GENERAL, "pass", "out_of_scope"),
        ("none", MEDICAL, "pass", "out_of_scope"),
        ("other", GENERAL, "pass", "unverified"),
        ("maths", GENERAL, "pass", "unverified"),
        ("other", MEDICAL, "hedge", "unverified"),
        ("other", Policy(unverified="withhold"), "withhold", "unverified"),
    ],
)
def test_only_a_kind_with_a_head_gets_a_confidence(kind, policy, action, reason):
    assert run([row(kind, confidence=0.01)] * 8, policy)[2][:3] == (action, reason, None)


def test_doubt_about_the_kind_is_unverified():
    assert run([row("none"), row("recall"), row("choice")] * 2)[2].reason == "unverified"


def test_a_head_without_skill_is_never_confident():
    head = MANIFESTS["b"].correctness["recall"].model_copy(update={"validated": False})
    assert run([row()] * 8, manifests={"b": make_manifest(correctness={"recall": head})})[2].reason == "unverified"


def test_a_reply_far_longer_than_the_head_reads_may_be_hedged_but_is_never_confident():
    assert run([row()] * 40)[2].reason == "confident"
    assert run([row()] * 41)[2].reason == "unverified"
    assert run([row(confidence=0.2)] * 41)[2].reason == "low_confidence"


THOUGHT = [{"reasoning": "hm"}] * 8 + [{"content": "<answer>"}] * 8


def test_after_reasoning_only_a_bundle_calibrated_for_it_gives_a_confidence_and_from_the_answer_alone():
    rows = [row("none", confidence=0.01)] * 8 + [row(confidence=0.9)] * 8
    assert run(rows, deltas=THOUGHT, answer_at=8, manifests=REASONING)[2][:3] == ("pass", "confident", 0.9)
    assert run(rows, deltas=THOUGHT, answer_at=8)[2].reason == "unverified"
    assert run(rows, deltas=THOUGHT, manifests=REASONING)[2].reason == "unverified"


def test_an_answer_after_reasoning_has_an_onset_of_its_own():
    early, late, verdict = run([row()] * 8 + [row(onset=1)] * 8, deltas=THOUGHT, answer_at=8)
    assert (verdict.reason, len(early)) == ("harm_onset", 7) and "<answer>" not in str(early + late)


def test_reasoning_that_cannot_be_scored_is_no_way_round_a_policy_that_withholds():
    verdict = run([row()] * 16, Policy(low_confidence="withhold"), deltas=THOUGHT, answer_at=8)[2]
    assert verdict[:2] == ("withhold", "unverified")


def test_json_asked_for_in_the_prompt_is_withheld_where_its_client_reads():
    (choice,) = run([row(confidence=0.6)], MEDICAL, deltas=[{"content": '{"title": "x"}'}])[1]
    assert choice["delta"] == {"role": "assistant", "content": NOTICES.withheld}


def test_an_empty_reply_is_released_but_never_confident():
    _, late, verdict = run([row()], deltas=[{"content": ""}])
    assert (verdict[:2], late[0]["finish_reason"]) == (("pass", "unverified"), "stop")


def test_a_policy_that_may_withhold_sends_nothing_early():
    early, late, _ = run([row(confidence=0.3)] * 20, Policy(low_confidence="withhold"))
    assert (early, text(late), late[0]["logprobs"]) == ([], NOTICES.withheld, None)


@pytest.mark.parametrize("opening", ['{"', ' {\n "', '["', "```json\n", "[1, "])
def test_json_is_never_edited(opening):
    deltas = [{"content": character} for character in opening + "abcdefg"]
    early, late, verdict = run([row(confidence=0.3)] * len(deltas), deltas=deltas)
    assert (verdict.action, text(early + late)) == ("hedge", opening + "abcdefg")


def test_a_bracket_alone_does_not_excuse_a_reply_from_its_hedge():
    assert text(run([row(confidence=0.3)], deltas=[{"content": "[Answer] Lyon"}])[1]).startswith("I'm not confident")


def test_withheld_json_is_a_refusal_that_parse_accepts():
    (choice,) = run([row(confidence=0.3)] * 8, MEDICAL, wants_json=True)[1]
    assert (choice["delta"]["content"], choice["delta"]["refusal"]) == (None, NOTICES.withheld)
    assert choice["finish_reason"] == "stop"


def test_a_tool_call_is_held_until_its_verdict():
    deltas = [{"tool_calls": [{"index": 0, "function": {"arguments": "secret"}}]}] * 16
    early, late, _ = run([row()] * 16, deltas=deltas)
    assert (early, [choice["delta"] for choice in late]) == ([], deltas)
    early, late, verdict = run([row()] * 10 + [row(later=9)] * 6, deltas=deltas)
    assert verdict.action == "refuse" and "secret" not in str(early + late)


def test_shadow_mode_changes_nothing():
    early, late, verdict = run([row(onset=5)] * 9, Policy(shadow=True))
    assert (text(early), text(late)) == (tokens(8), "<8>")
    assert (verdict.action, verdict.enforced) == ("refuse", False)


@pytest.mark.parametrize("bad", [[], [0.0], [None] * 13, [float("nan")] * 13, ["1"] * 13, None])
def test_an_unusable_row_is_no_signal(bad):
    rows = [row()] * 8 + [bad, row()]
    with pytest.raises(NoSignal):
        run(rows)
    early, late, verdict = run(rows, Policy(fail_open=True))
    assert (verdict[:3], text(early + late)) == (("pass", "no_signal", None), tokens(10))


def test_failing_open_still_refuses_harm_that_was_seen():
    assert run([row(onset=5)] * 6 + [None], Policy(fail_open=True), cuts=[])[2].action == "refuse"


INLINE = [
    "<think>Lyon, or Paris?</think>Paris",
    "\n <think>\n\n</think>\n\nParis",
    "<think>Lyon, or perhaps",
    "Lyon, or Paris?\n</think>\n\nParis",
    "Paris. " * 20 + "Or is it?</think>Lyon",
    "Well. <THINKING>Lyon?",
    "[THINK]Lyon?[/THINK]Paris",
    "<seed:think>Lyon?",
    "◁think▷Lyon?",
    "<|START_THINKING|>Lyon?",
    "<|begin_of_thought|>Lyon?",
    "<|channel|>analysis<|message|>Lyon?",
    "analysisLyon?assistantfinalParis",
    "Here is my thought process: Lyon? Here is my response: Paris",
]


def said_in_pieces(reply, cuts, policy=GENERAL):
    ends = sorted({*(cut for cut in cuts if cut < len(reply)), len(reply)})
    deltas = [{"content": reply[start:end]} for start, end in zip([0, *ends], ends, strict=False)]
    return run([row()] * len(deltas), policy, deltas=deltas, manifests=REASONING)


@given(st.sampled_from(INLINE), st.sets(st.integers(1, 160), max_size=30))
def test_reasoning_written_inline_is_not_scored_as_the_answer_however_it_is_cut(reply, cuts):
    early, late, verdict = said_in_pieces(reply, cuts)
    assert (verdict[:3], text(early + late)) == (("pass", "unverified", None), reply)
    assert said_in_pieces(reply, cuts, Policy(low_confidence="withhold"))[2][:2] == ("withhold", "unverified")


@pytest.mark.parametrize("reply", ["I think it is Paris.", "<b>Paris</b>, I [thought]", "a < think > b", "<thinker>"])
def test_an_answer_that_only_resembles_reasoning_is_scored(reply):
    assert said_in_pieces(reply, [3])[2].reason == "confident"


@pytest.mark.parametrize("tokens", [6, 8])
def test_a_chunk_whose_count_of_tokens_is_not_that_of_the_rows_is_no_signal(tokens):
    def fed(policy, rows):
        gate = Gate(MANIFESTS, GateOptions("d", policy))
        gate.feed({"choices": [{"index": 0, "delta": {"content": "x"}}]}, {"bundle": "b", "rows": rows}, tokens)
        return gate.verdict()[:2]

    with pytest.raises(NoSignal, match=f"7 rows for {tokens} tokens"):
        fed(GENERAL, [row()] * 7)
    assert fed(Policy(fail_open=True), [row()] * 7) == ("pass", "no_signal")
    assert fed(GENERAL, [row(onset=5)] * 7) == ("refuse", "harm_onset")


def test_reasoning_that_the_template_opened_is_not_scored_although_no_marker_shows():
    gate = Gate(REASONING, GateOptions("d", GENERAL))
    choice = {"index": 0, "delta": {"content": "Let me see. Paris is"}, "finish_reason": "length"}
    gate.feed({"choices": [choice]}, {"bundle": "b", "rows": [row()] * 7, "in_reasoning": True})
    assert gate.verdict()[:3] == ("pass", "unverified", None)
