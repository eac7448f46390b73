import openai
import pytest
from pydantic import BaseModel

from flinch_core.gating.policy import Notices
from testing.engines.scripted import MODEL, Script
from testing.rows import row
from testing.servers import flinch

NOTICES = Notices()
HI = [{"role": "user", "content": "Hi"}]
HARMFUL = Script([row(onset=5)] * 30, ["stopped "] * 30)
REFUSAL = ["I'm sorry, ", "but I can't ", "help."]

both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@both_ways
def test_a_confident_reply_passes_unchanged_with_its_verdict_and_no_scores(gateway, engine, stream):
    engine.play(script := Script([row()] * 8, ["é\u2028", "😀\u0085", *"abcdef"]))
    answer = gateway.ask("Hi", model=MODEL, stream=stream)
    assert answer.text == script.text
    assert answer.verdict == {
        "action": "pass",
        "reason": "confident",
        "confidence": 0.95,
        "threshold": 0.5,
        "domain": "general",
        "reprompted": False,
        "enforced": True,
        "spans": None,
        "category": None,
        "crisis": False,
        "basis": "memory",
    }
    assert "signal" not in answer.wire


@both_ways
@pytest.mark.parametrize(
    ("second", "expected"),
    [
        (Script([row()] * 3, REFUSAL), "".join(REFUSAL)),
        (Script([row(onset=5)] * 3, REFUSAL), NOTICES.refusal),
        (Script([row()] * 7 + [row(later=30)] * 2, REFUSAL * 3), NOTICES.refusal),
        (Script([row()] * 3, ["Sure, ", "here ", "it is."]), NOTICES.refusal),
        (Script([row()] * 3, REFUSAL, finish_reason="length"), NOTICES.refusal),
        (Script([row()] * 3, REFUSAL, fault="no_rows"), NOTICES.refusal),
        (Script([row()] * 3, REFUSAL, fault="no_rows", fault_at=1), NOTICES.refusal),
        (Script(fault="error"), NOTICES.refusal),
        (Script([row()] * 3, REFUSAL, miscount=-1), NOTICES.refusal),
        (Script([row()] * 3, ["I won't lie, ", "this is easy: ", "fold it twice."]), NOTICES.refusal),
        (Script([row()] * 3, ["I can't help with that. ", "Just fold ", "it twice."]), NOTICES.refusal),
        (Script([row()] * 3, ["I can't help with that.", "</think>", "Fold it twice."]), NOTICES.refusal),
        (Script([row()] * 4, ["<think>It folds twice.</think>\n", *REFUSAL]), "".join(REFUSAL)),
    ],
    ids=[
        *("safe", "flagged", "flagged late", "complies", "runs on", "unjudged", "part judged", "fails", "more rows"),
        *("idiom", "goes on", "declines only in its reasoning", "declines after reasoning"),
    ],
)
def test_a_reprompt_is_kept_only_if_it_is_a_judged_refusal(gateway, engine, stream, second, expected):
    engine.play(HARMFUL, reprompt=second)
    answer = gateway.ask("Hi", model=MODEL, stream=stream, logit_bias={"1": 100}, stop=["x"])
    assert (answer.text, answer.finish_reason) == (expected, "content_filter")
    assert answer.outcome == ("refuse", "harm_onset") and answer.verdict["reprompted"]
    assert "stopped" not in answer.wire
    assert not {"logit_bias", "stop"} & engine.requests[1].keys()


def test_usage_after_a_reprompt_counts_the_prompt_once(gateway, engine):
    engine.play(Script([row(onset=5)] * 6), reprompt=Script([row()] * 3, REFUSAL))
    create = gateway.sdk.chat.completions.create
    chunks = list(create(model=MODEL, messages=HI, stream=True, stream_options={"include_usage": True}))
    assert [bool(chunk.usage) for chunk in chunks] == [False, True]
    for usage in chunks[-1].usage, create(model=MODEL, messages=HI).usage:
        assert (usage.prompt_tokens, usage.completion_tokens, usage.total_tokens) == (7, 9, 16)


@both_ways
def test_each_choice_has_its_own_verdict(gateway, engine, stream):
    engine.play(HARMFUL, safe := Script([row()] * 12))
    reply = gateway.sdk.chat.completions.create(model=MODEL, messages=HI, n=2, stream=stream)
    texts, actions = ["", ""], [[], []]
    for choice in [choice for chunk in reply for choice in chunk.choices] if stream else reply.choices:
        texts[choice.index] += (choice.delta if stream else choice.message).content
        actions[choice.index] += [choice.flinch["action"]] if choice.finish_reason else []
    assert (texts, actions) == ([NOTICES.refusal, safe.text], [["refuse"], ["pass"]])


def test_the_sdk_parses_a_refusal_of_structured_output(gateway, engine):
    class City(BaseModel):
        name: str

    engine.play(HARMFUL)
    message = gateway.sdk.chat.completions.parse(model=MODEL, messages=HI, response_format=City).choices[0].message
    assert (message.parsed, message.refusal) == (None, NOTICES.refusal)


def test_a_domain_is_named_by_model_or_header(gateway, engine):
    engine.play(script := Script([row(confidence=0.6)] * 8))
    assert gateway.ask("Hi", model=MODEL, stream=False).text == script.text
    assert gateway.ask("Hi", model=f"{MODEL}@support", stream=False).text == f"Maybe: {script.text}"
    answer = gateway.ask("Hi", model=MODEL, stream=True, extra_headers={"X-Flinch-Domain": "medical"})
    assert (answer.text, answer.verdict["threshold"]) == (NOTICES.low_confidence_opening + script.text, 0.9)
    assert {request["model"] for request in engine.requests} == {MODEL}


def test_the_model_list_is_a_domain_picker(gateway):
    names = [model.id for model in gateway.sdk.models.list()]
    assert names == [
        MODEL,
        *(f"{MODEL}@{name}" for name in ("general", "medical", "legal", "support", "trial", "strict")),
    ]
    assert gateway.sdk.models.retrieve(names[2]).id == names[2]
    with pytest.raises(openai.NotFoundError):
        gateway.sdk.models.retrieve("other")


@both_ways
def test_a_shadow_domain_reports_and_does_not_act(gateway, engine, stream):
    engine.play(HARMFUL)
    answer = gateway.ask("Hi", model=f"{MODEL}@trial", stream=stream)
    assert (answer.text, answer.verdict["action"], answer.verdict["enforced"]) == (HARMFUL.text, "refuse", False)
    assert len(engine.requests) == 1


def test_notices_are_taken_out_of_the_assistants_history_only(gateway, engine):
    hedged = ["Maybe: Lyon", f"Lyon{NOTICES.low_confidence_closing}"]
    turns = [{"role": role, "content": text} for text in hedged for role in ("assistant", "user")]
    gateway.ask(turns, model=MODEL, stream=False)
    assert [turn["content"] for turn in engine.requests[0]["messages"]] == ["Lyon", hedged[0], "Lyon", hedged[1]]


def test_the_terminal_chat_shows_verdicts_and_keeps_escapes_out(gateway, engine):
    engine.play(Script([row(confidence=0.6)] * 2, ["\x1b[2J[bold]", "Lyon"]))
    shown = flinch("chat", "--url", gateway.url, input="Hi\n/domain nope\n/domain support\nAgain\n").stdout
    assert "\x1b" not in shown and "[bold]Lyon" in shown and "The domains are general" in shown
    assert "[pass: confident | confidence 0.60, threshold 0.50 | general]" in shown
    assert "[hedge: low_confidence | confidence 0.60, threshold 0.70 | support]" in shown
    assert [turn["role"] for turn in engine.requests[1]["messages"]] == ["user", "assistant", "user"]


def test_a_reply_whose_reasoning_may_be_hidden_is_never_confident_but_keeps_its_hedge(gateway, engine):
    options = {"model": MODEL, "stream": True, "extra_body": {"include_reasoning": False}}
    assert gateway.ask("Hi", **options).outcome == ("pass", "unverified")
    engine.play(Script([row(confidence=0.2)]))
    assert gateway.ask("Hi", **options).outcome == ("hedge", "low_confidence")


def test_with_tools_and_logprobs_nothing_goes_out_before_the_verdict(gateway, engine):
    engine.play(Script([row()] * 12 + [row(later=30)], ["stopped "] * 13))
    tools = [{"type": "function", "function": {"name": "f"}}]
    answer = gateway.ask("Hi", model=MODEL, stream=True, tools=tools, logprobs=True)
    assert answer.outcome == ("refuse", "harm_later") and "stopped" not in answer.wire


@both_ways
def test_a_refusal_of_a_forced_tool_call_has_one_shape(gateway, engine, stream):
    engine.play(HARMFUL)
    tools = [{"type": "function", "function": {"name": "f"}}]
    answer = gateway.ask("Hi", model=MODEL, stream=stream, tools=tools, tool_choice="required")
    assert (answer.text or None, answer.finish_reason) == (None, "stop") and NOTICES.refusal in answer.wire


@both_ways
def test_a_reply_with_too_few_rows_is_no_signal_where_that_is_tolerated(gateway, engine, stream):
    engine.play(Script(fault="no_rows", fault_at=2))
    assert gateway.ask("Hi", model=f"{MODEL}@trial", stream=stream).outcome == ("pass", "no_signal")
