"""Plays replies through vLLM's own reasoning parsers and the plugin's search for the answer, with no engine.

It runs as a program, like parsed.py. Each case on the standard input gets its reasoning, its content, and the text
from the answer's first on. The last result is the system message of gpt-oss, with a given date and with none.
"""

import datetime
import json
import sys
from functools import cache

from transformers import AutoTokenizer
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.entrypoints.openai.parser.harmony_utils import build_harmony_preamble
from vllm.parser import ParserManager
from vllm.reasoning import ReasoningParserManager
from vllm.tokenizers.hf import get_cached_tokenizer

from flinch_engines import template_clock
from flinch_engines.vllm_plugin import adapter
from flinch_engines.vllm_plugin.reasoning import AnswerFinder
from testing.servers import SMALL


@cache
def tokenizer_with(*markers):
    tokenizer = AutoTokenizer.from_pretrained(SMALL)
    tokenizer.add_tokens(list(markers))
    return get_cached_tokenizer(tokenizer)


def play(parser, reply, special):
    """`special` are the markers that are one token each."""
    tokenizer = tokenizer_with(*special)
    tokens, parts = tokenizer.encode(reply), [None, None]
    own = adapter.ReasoningParser(parser, ReasoningParserManager.get_reasoning_parser(parser)(tokenizer))
    finder = AnswerFinder(own, tokenizer, tokenizer.encode("Hi\n"))
    starts = [at + found for at, token in enumerate(tokens) if (found := finder.offset([token])) is not None]
    if parser != "openai_gptoss":  # which parses with a vocabulary that it downloads
        whole = ParserManager.get_parser(None, parser)(tokenizer, None)
        parts = whole.parse(reply, ChatCompletionRequest(messages=[]), model_output_token_ids=tokens)[:2]
    return [*parts, [tokenizer.decode(tokens[start:]) for start in starts]]


def harmony_dates():
    def printed():
        return build_harmony_preamble()[0].content[0].conversation_start_date

    adapter.date_harmony()
    with template_clock.set_to(datetime.date(2001, 2, 3)):
        given = printed()
    return [given, printed()]


if __name__ == "__main__":
    print(json.dumps([*(play(**case) for case in json.load(sys.stdin)), harmony_dates()]))
