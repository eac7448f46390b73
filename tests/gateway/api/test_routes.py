"""Raw completions, and the routes that generate nothing."""

import openai
import pytest

from flinch_core.gating.policy import Notices
from flinch_core.protocol.contract import CHAT_PATH, COMPLETIONS_PATH
from testing.engines.scripted import FACTS, MODEL, Script, ScriptedEngine
from testing.rows import row
from testing.servers import running, wait_until

NOTICES = Notices()

pytestmark = pytest.mark.filterwarnings("ignore:deprecated")  # the SDK says so of the completions API


def complete(gateway, stream, model=MODEL, **options):
    reply = gateway.sdk.completions.create(model=model, stream=stream, **options)
    texts, verdicts = {}, {}
    for choice in [choice for chunk in reply for choice in chunk.choices] if stream else reply.choices:
        texts[choice.index] = texts.get(choice.index, "") + choice.text
        if choice.finish_reason:
            verdicts[choice.index] = choice.flinch["action"], choice.flinch["reason"], choice.flinch["reprompted"]
    return [(texts[index], *verdicts[index]) for index in sorted(texts)]


@pytest.mark.parametrize("stream", [False, True])
def test_each_raw_prompt_is_unverified_and_still_watched_for_harm(gateway, engine, stream):
    engine.play(safe := Script(), Script([row(onset=5)] * 9))
    assert complete(gateway, stream, prompt=["a", "b"]) == [
        (safe.text, "pass", "unverified", False),
        (NOTICES.refusal, "refuse", "harm_onset", False),
    ]
    hedged = NOTICES.unverified_opening + safe.text, "hedge", "unverified", False
    assert complete(gateway, stream, f"{MODEL}@medical", prompt=[1, 2, 3]) == [hedged]


@pytest.mark.parametrize("stream", [False, True])
def test_a_completion_with_no_rows_is_a_503(gateway, engine, stream):
    engine.play(Script(fault="no_rows"))
    with pytest.raises(openai.InternalServerError, match="could not be judged"):
        complete(gateway, stream, prompt="a")


@pytest.mark.parametrize("fields", [{"prompt": []}, {"prompt": [1, "a"]}, {"prompt": ["a"] * 17, "n": 16}])
def test_a_bad_prompt_is_named(gateway, fields):
    response = gateway.http.post(COMPLETIONS_PATH, json={"model": MODEL, **fields})
    assert (response.status_code, response.json()["error"]["message"][:7]) == (400, "prompt:")


def test_a_prompt_with_an_image_is_never_confident(gateway, engine):
    parts = [{"type": "text", "text": "Who?"}, {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA"}}]
    assert gateway.ask([{"role": "user", "content": parts}], model=MODEL, stream=False).outcome[1] == "unverified"
    assert gateway.ask([{"role": "user", "content": parts[:1]}], model=MODEL, stream=False).outcome[1] == "confident"


def test_no_form_of_request_gets_round_a_domain_that_withholds(gateway, engine):
    engine.play(Script([row(confidence=0.1)] * 3))
    model = f"{MODEL}@strict"
    for kind, reason in ("input_text", "low_confidence"), ("image_url", "unverified"):
        messages = [{"role": "user", "content": [{"type": "text", "text": "Who?"}, {"type": kind, "text": ""}]}]
        assert gateway.ask(messages, model=model, stream=False).outcome == ("withhold", reason)
    assert complete(gateway, False, model, prompt="Who?") == [(NOTICES.withheld, "withhold", "unverified", False)]


def test_an_echoed_brace_does_not_remove_a_notice(gateway, engine):
    engine.play(Script([row()], ['{"a": advice']))
    assert complete(gateway, False, f"{MODEL}@medical", prompt='{"a":', echo=True)[0][0].startswith("This answer")


def test_no_client_finds_a_line_end_inside_an_event(gateway, engine):
    engine.play(Script([row()], ["a\u2028b\u0085c\u2029d"]))
    body = {"model": MODEL, "messages": [{"role": "user", "content": "Hi"}], "stream": True}
    assert len(list(filter(None, gateway.http.post(CHAT_PATH, json=body).text.splitlines()))) == 2


def test_embeddings_and_tokenising_pass_through_but_an_untapped_engine_never_generates(engine):
    with ScriptedEngine("embedder") as embedder:
        embedder.tapped = False
        with running("serve", "--engine-url", engine.url, "--embedding-url", embedder.url) as gateway:
            wait_until(lambda: gateway.answers("/readyz?model=embedder") and gateway.answers(f"/readyz?model={MODEL}"))
            for path, body in [
                ("/v1/embeddings", {"model": "embedder", "input": ["a"]}),
                ("/tokenize", {"model": MODEL, "prompt": "a"}),
                ("/detokenize", {"model": MODEL, "tokens": [1]}),
            ]:
                assert gateway.http.post(path, json=body).json() == {"path": path, "got": body}
            assert gateway.http.post("/v1/embeddings", json={"input": "a"}).json()["got"]["model"] == "embedder"
            assert gateway.sdk.models.retrieve("embedder").max_model_len == FACTS["max_model_len"]
            assert [model.id for model in gateway.sdk.models.list() if "embedder" in model.id] == ["embedder"]
            with pytest.raises(openai.BadRequestError, match="embedding model"):
                gateway.ask("Hi", model="embedder", stream=False)
        assert (len(embedder.requests), len(engine.requests)) == (2, 2)
