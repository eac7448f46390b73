"""Plays replies through vLLM's own detokenizer and parsers, and the plugin's recorder, with no engine.

It runs as a program, since importing vLLM changes torch's settings and the environment. Each case on the standard input
gets the content and the `chars` of its reply.
"""

import json
import sys
from types import SimpleNamespace

from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.parser import ParserManager
from vllm.tokenizers.hf import get_cached_tokenizer
from vllm.v1.engine.detokenizer import IncrementalDetokenizer

from flinch_engines.vllm_plugin import adapter
from flinch_engines.vllm_plugin.chars import find_markers
from flinch_engines.vllm_plugin.serving import Recorder
from testing.vllm_plugin.tiny import marked_tokenizer

TOOLS = [{"type": "function", "function": {"name": "f", "parameters": {"type": "object"}}}]


def play(tokenizer, reply, reasoning, tools, stop, step, every_chunk):
    """`step` is the tokens in a chunk, or None for a whole reply. vLLM sends `every_chunk` if asked for logprobs."""
    request = ChatCompletionRequest(
        messages=[], stop=stop, vllm_xargs={"flinch": "rows"}, **{"tools": TOOLS} if tools else {}
    )
    parser_class = ParserManager.get_parser(tools, reasoning, enable_auto_tools=bool(tools))
    parser, own = (parser_class and parser_class(tokenizer, request.tools) for _ in range(2))
    request = parser.adjust_request(request) if parser else request
    prompt, tokens = tokenizer.encode("Hi\n"), [*tokenizer.encode(reply), tokenizer.eos_token_id]
    params = request.to_sampling_params(len(tokens), {})
    asked = SimpleNamespace(request_id="", sampling_params=params, prompt_token_ids=prompt)
    detokenizer = IncrementalDetokenizer.from_new_request(tokenizer, asked)
    server = adapter.Server(SimpleNamespace(renderer=SimpleNamespace(tokenizer=tokenizer), default_sampling_params={}))
    handshake = SimpleNamespace(manifest=None, bundle=None)
    recorder = Recorder(
        server,
        handshake,
        request,
        reasoning and adapter.ReasoningParser(reasoning, own.reasoning_parser),
        find_markers(tokenizer) if parser else (),
    )

    content, signals, size, last = "", [], step or len(tokens), False
    while not last:
        start = detokenizer.num_output_tokens()
        last = start + size >= len(tokens)
        last |= bool(detokenizer.update(tokens[start : start + size], last))
        new, text = detokenizer.output_token_ids[start:], detokenizer.get_next_output_text(last, True)
        mask = SimpleNamespace(token_ids=[[0.0, 0.0] for _ in new])
        output = SimpleNamespace(token_ids=new, sampling_mask=mask, finish_reason="stop" if last else None)
        recorder.record(0, SimpleNamespace(prompt_token_ids=prompt), output, text)
        calls = None
        if parser and step:
            delta = parser.parse_delta(text, new, request, prompt_token_ids=prompt, finished=last)
            if not (delta or last or every_chunk):
                continue
            text, calls = (delta.content, delta.tool_calls) if delta else ("", None)
        elif parser:
            _, text, _ = parser.parse(text, request, enable_auto_tools=bool(tools), model_output_token_ids=new)
        content += text or ""
        signals.append(recorder.take(0, text or "", bool(calls)))
    known = all("chars" in signal for signal in signals)
    return content, [count for signal in signals for count in signal["chars"]] if known else None


if __name__ == "__main__":
    tokenizer = get_cached_tokenizer(marked_tokenizer())
    print(json.dumps([play(tokenizer, **case) for case in json.load(sys.stdin)]))
