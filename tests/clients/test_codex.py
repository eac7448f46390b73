"""The Codex CLI, with the provider that the manual gives."""

import json

import pytest

from flinch_core.gating.policy import Notices
from testing.engines.replies import calling, clients_requests, saying
from testing.engines.scripted import MODEL
from testing.servers import SMALL

NOTICES = Notices()
CONFIG = """
model_provider = "flinch"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features = {{ apps = false, plugins = false, remote_plugin = false, statsig_gates = false, daemon_auto_start = false }}

[model_providers.flinch]
name = "Flinch"
base_url = "{url}/v1"
wire_api = "responses"
"""

pytestmark = pytest.mark.clients


@pytest.fixture
def codex(run, node_clients, gateway, tmp_path):
    """Gives the messages that one turn shows, or its error."""
    (home := tmp_path / "codex").mkdir()
    (home / "config.toml").write_text(CONFIG.format(url=gateway.url))

    def ask(*flags, model=MODEL, status=0):
        argv = node_clients / "node_modules/.bin/codex", "exec", "--json", "--skip-git-repo-check", "--model", model
        printed = run(*argv, *flags, "Hi", cwd=tmp_path, status=status, CODEX_HOME=str(home))
        events = list(map(json.loads, printed.splitlines()))
        if events[-1]["type"] == "turn.failed":
            return [events[-1]["error"]["message"]]
        items = [event["item"] for event in events if event["type"] == "item.completed"]
        return [item["text"] for item in items if item["type"] == "agent_message"]

    return ask


@pytest.mark.parametrize(
    ("script", "text"),
    [
        (saying("Ly", "on"), "Lyon"),
        (saying("stopped", onset=5), NOTICES.refusal),
        (calling("exec_command", '{"cmd": "true"}', onset=5), NOTICES.refusal),
    ],
    ids=["passed", "refused", "refused call"],
)
def test_it_shows_each_verdict_once(codex, engine, script, text):
    engine.play(script)
    assert (codex(), len(clients_requests(engine))) == ([text], 1)


def test_it_shows_a_hedge_once(codex, engine):
    """Its long instructions may have supplied the answer, so the recall head does not score that."""
    engine.play(saying("Ly", "on"))
    assert codex(model=f"{MODEL}@careful") == [f"{NOTICES.unverified_opening}Lyon"]


def test_it_shows_a_refusal_of_json_as_an_error(codex, engine, tmp_path):
    """It cannot read a `refusal` part."""
    (schema := tmp_path / "schema.json").write_text('{"type": "object"}')
    engine.play(saying("{}", onset=5))
    header = 'model_providers.flinch.http_headers={"X-Flinch-Refusal" = "error"}'
    (error,) = codex("--output-schema", schema, "--config", header, status=1)
    assert NOTICES.refusal in error and len(clients_requests(engine)) == 1


def test_it_runs_a_namespaced_tool_and_sends_back_the_result(codex, engine):
    def answer(body):
        if body["messages"][-1]["role"] == "tool":
            return [saying("Done")]
        names = [tool["function"]["name"] for tool in body["tools"]]
        return [calling(next(name for name in names if "__" in name and ("list" in name or "wait" in name)), "{}")]

    engine.play(answer=answer)
    assert codex() == ["Done"]
    *_, turn, result = engine.requests[1]["messages"]
    assert "__" in turn["tool_calls"][0]["function"]["name"] and "unsupported" not in str(result["content"])


def test_a_real_model_answers(codex, tmp_path):
    """Codex's own instructions would fill this model's context."""
    (instructions := tmp_path / "instructions.md").write_text("Greet the user.")
    settings = [f'model_instructions_file="{instructions}"', "skills.include_instructions=false"]
    settings += ["include_permissions_instructions=false", "include_environment_context=false"]
    (text,) = codex("--no-subagents", *(f"--config={setting}" for setting in settings), model=f"{SMALL}@trial")
    assert text.strip()
