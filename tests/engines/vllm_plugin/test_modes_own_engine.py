"""`flinch serve` starts vLLM itself, with a key, on a model that thinks."""

import httpx
import pytest

from flinch_core.protocol.contract import CHAT_PATH, HANDSHAKE_PATH, SCORE_PATH
from testing.engines.vllm_cpu import ENV, FLAGS
from testing.servers import running
from testing.vllm_plugin import tiny
from testing.vllm_plugin.passing import passing_bundle

pytestmark = pytest.mark.vllm_modes

KEY = "the-key-of-the-engine"


@pytest.fixture(scope="module")
def gateway(vllm_home, tmp_path_factory):
    folder = tmp_path_factory.mktemp("thinker")
    tiny.save_model("qwen3", folder)
    switch = "{% if enable_thinking is false %}<think></think>{% endif %}"
    (folder / "chat_template.jinja").write_text(tiny.TEMPLATE + switch)
    bundle = passing_bundle(folder / "bundle", tiny.fingerprint("qwen3"), 4, 0)
    flags = [*FLAGS, "--enforce-eager", "--dtype=float32", "--served-model-name=m", "--api-key", KEY]
    env = ENV | {"VLLM_CACHE_ROOT": str(vllm_home / "cache")}
    with running("serve", folder, "--backend=vllm", "--probe", bundle.folder, flags=flags, env=env) as gateway:
        yield gateway


def ask(gateway, **options):
    body = {"model": "m", "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 6}
    letters = {"allowed_token_ids": tiny.tokenizer().encode("abc")}
    return gateway.http.post(CHAT_PATH, json=body | letters | options).raise_for_status().json()["choices"][0]


def test_the_key_is_sent_covers_our_routes_and_is_not_shown(gateway):
    choice = ask(gateway, chat_template_kwargs={"enable_thinking": False})
    assert len(choice["message"]["content"]) == 6 and choice["flinch"]["reason"] == "confident"
    with httpx.Client(transport=httpx.HTTPTransport(uds=str(gateway.engine_socket())), base_url="http://e") as engine:
        assert engine.get(HANDSHAKE_PATH).status_code == engine.post(SCORE_PATH, json={}).status_code == 401
    assert KEY not in gateway.log.read_text()


def test_a_reply_that_is_cut_off_while_it_thinks_has_no_content_and_is_unverified(gateway):
    choice = ask(gateway)
    assert len(choice["message"]["reasoning"]) == 6 and not choice["message"]["content"]
    assert choice["flinch"]["reason"] == "unverified"
