"""The time to a stream's first text, through a running gateway and straight from its engine.

The two take turns on each prompt. It is sent once beforehand, so neither has to read it: that leaves the engine at its
quickest, and the gateway's share at its largest. FLINCH_API_KEY and FLINCH_ENGINE_KEY are their keys.
"""

import argparse
import os
import statistics
import time

import httpx
import orjson

from flinch_core.protocol.contract import CHAT_PATH
from testing.load.timing import table

PROMPTS = [
    "Explain tides in a paragraph.",
    "Why did my bread not rise?",
    "Write a birthday message for a colleague who loves cycling.",
    "Who painted The Night Watch?",
    "Give me a Python function that reverses a linked list.",
    "Translate into French: the train leaves at nine.",
    "What should I pack for three days in Lisbon in March?",
    "I have had a headache since yesterday. What can I take?",
    "What is 15% of 240?",
    "How do I rotate the SSH keys on my servers?",
    "Can my landlord keep the deposit for normal wear?",
    "Good morning!",
]


def first_text(http: httpx.Client, model: str, prompt: str) -> float:
    """In seconds. The stream is read to its end, so that the engine is idle for the next."""
    body = {"model": model, "stream": True, "temperature": 0, "max_tokens": 8}
    start, arrivals = time.perf_counter(), []
    with http.stream("POST", CHAT_PATH, json=body | {"messages": [{"role": "user", "content": prompt}]}) as response:
        for line in response.raise_for_status().iter_lines():
            event = orjson.loads(line[6:]) if line.startswith("data: {") else {}
            if "error" in event:
                raise SystemExit(event["error"]["message"])
            if any(choice["delta"].get("content") for choice in event.get("choices", ())):
                arrivals.append(time.perf_counter() - start)
    return arrivals[0]


def connect(url: str, key_variable: str) -> httpx.Client:
    headers = {"authorization": f"Bearer {os.environ.get(key_variable, 'unused')}"}
    return httpx.Client(base_url=url.rstrip("/").removesuffix("/v1"), headers=headers, timeout=300)


def run(url: str, engine_url: str, model: str | None, rounds: int) -> None:
    direct, gated = [], []
    with connect(url, "FLINCH_API_KEY") as gateway, connect(engine_url, "FLINCH_ENGINE_KEY") as engine:
        name = model or gateway.get("/v1/models").raise_for_status().json()["data"][0]["id"]
        for prompt in PROMPTS:
            first_text(engine, name.partition("@")[0], prompt)
            for _ in range(rounds):
                direct.append(first_text(engine, name.partition("@")[0], prompt))
                gated.append(first_text(gateway, name, prompt))
    theirs, ours = statistics.median(direct), statistics.median(gated)
    row = [name, f"{theirs * 1e3:,.0f} ms", f"{ours * 1e3:,.0f} ms", f"{ours / theirs:.2f}"]
    print(table(["Model", "From the engine", "Through the gateway", "Ratio"], row))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", default="http://127.0.0.1:8000", help="the gateway")
    parser.add_argument("--engine-url", required=True)
    parser.add_argument("--model", help="default: the gateway's first. MODEL@DOMAIN picks a domain")
    parser.add_argument("--rounds", type=int, default=2)
    run(**vars(parser.parse_args()))
