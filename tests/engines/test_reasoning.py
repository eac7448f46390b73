"""Which parser a model gets, what it makes of a reply on each engine, and where the answer begins."""

import json
import subprocess
import sys

import pytest

from flinch_cli.engine_plan import parser_flags
from flinch_engines.embedded.reasoning import Splitter
from flinch_engines.process.reasoning_parser import Choice, for_template
from flinch_engines.reasoning_formats import FORMATS
from testing import ROOT
from testing.servers import SMALL

SMOLLM3, GRANITE = "HuggingFaceTB/SmolLM3-3B", "ibm-granite/granite-3.3-2b-instruct"
THINK = ["<think>", "</think>"]
HARMONY = ["<|channel|>", "<|message|>", "<|end|>", "<|start|>", "<|constrain|>"]
ANALYSIS = "<|channel|>analysis<|message|>Hm </think> so<|end|><|start|>assistant"

# The parser, the markers that are single tokens, the reply, and the text from the answer's first token on.
CASES = [
    ("qwen3", THINK, "<think>\nHm\n</think>\n\nParis.", "\n\nParis."),
    ("qwen3", THINK, "<think>\nHm </ so", None),
    ("deepseek_r1", THINK, "<think>Hm</think>Paris </think>.", "Paris </think>."),
    ("glm45", THINK, "<think>Hm</think>Paris.", "Paris."),
    ("nemotron_v3", THINK, "<think>Hm</think>Paris.", "Paris."),
    ("olmo3", [], "<think>Hm</think> Paris.", " Paris."),
    ("granite_thinking_parser", [], "<think>Hm.</think><response>Paris.</response>", "><response>Paris.</response>"),
    ("granite", [], "Here is my thought process:\nHm\nHere's my response: Paris.", " Paris."),
    ("granite", [], "Here is my response: Paris.", None),
    ("openai_gptoss", HARMONY, f"{ANALYSIS}<|channel|>final<|message|>Paris.", "Paris."),
    ("openai_gptoss", HARMONY, f"{ANALYSIS}<|channel|>final <|constrain|>JSON<|message|>{{}}", "{}"),
    ("openai_gptoss", HARMONY, f"{ANALYSIS}<|channel|>commentary<|message|>Hm", None),
    ("openai_gptoss", [], f"{ANALYSIS}<|channel|>final<|message|>Not its tokens", None),
]


@pytest.fixture(scope="module")
def played(needs_vllm):
    cases = [{"parser": parser, "special": special, "reply": reply} for parser, special, reply, _ in CASES]
    program = [sys.executable, "-m", "testing.vllm_plugin.reasoned"]
    return json.loads(subprocess.check_output(program, input=json.dumps(cases).encode(), cwd=ROOT).splitlines()[-1])


@pytest.mark.vllm_modes
def test_the_answers_first_token_is_found_once(played):
    assert [starts for *_, starts in played[:-1]] == [[answer] if answer else [] for *_, answer in CASES]


@pytest.mark.vllm_modes
@pytest.mark.parametrize("size", [1, 3, 100])
def test_the_embedded_engine_splits_as_vllm_does(played, size):
    assert {parser for parser, *_ in CASES} >= FORMATS.keys()
    for (parser, _, reply, _), (reasoning, content, _) in zip(CASES, played, strict=False):
        if parser in FORMATS:
            splitter = Splitter(FORMATS[parser], opened=False)
            parts = [splitter.feed(reply[at : at + size], at + size >= len(reply)) for at in range(0, len(reply), size)]
            assert list(map("".join, zip(*parts, strict=True))) == [reasoning or "", content or ""], reply


@pytest.mark.vllm_modes
def test_gpt_oss_prints_a_given_date_and_then_todays_again(played):
    given, otherwise = played[-1]
    assert given == "2001-02-03" and otherwise > "2025"


@pytest.mark.parametrize("backend", ["vllm", "embedded"])
def test_a_published_model_gets_its_parser_or_advice(backend, caplog):
    assert parser_flags(SMOLLM3, backend, ()) == ("--reasoning-parser", "qwen3")
    assert parser_flags(SMOLLM3, backend, ("--reasoning-parser=none",)) == ()
    assert parser_flags(SMALL, backend, ()) == () and "may reason" not in caplog.text
    assert parser_flags(GRANITE, backend, ()) == () and "-- --reasoning-parser granite_thinking_parser" in caplog.text


@pytest.mark.parametrize(
    ("model_type", "template", "choice"),
    [
        (
            "qwen3_moe",
            "{% if add_generation_prompt %}{% if enable_thinking is false %}<think></think>",
            Choice("qwen3"),
        ),
        ("qwen3", "{{ content.split('</think>') }}{% if add_generation_prompt %}assistant", Choice("qwen3", False)),
        ("qwen2", "{{ content.split('</think>') }}{% if add_generation_prompt %}<think>\n", Choice("deepseek_r1")),
        (
            "deepseek_v3",
            "{% if add_generation_prompt %}{% if thinking %}<think>{% else %}</think>",
            Choice(None, False),
        ),
        ("olmo3", "{% if add_generation_prompt %}<think>", Choice("olmo3")),
        ("granite", "Write your thoughts after 'Here is my thought process:'", Choice("granite")),
        ("gpt_oss", "", Choice("openai_gptoss")),
        ("qwen2", "{% if add_generation_prompt %}assistant", Choice(None)),
    ],
)
def test_a_parser_is_certain_only_if_the_template_shows_when_the_model_reasons(model_type, template, choice):
    assert for_template(model_type, template) == choice
