"""What the five-token hold adds to the time to first token, on a running gateway. FLINCH_API_KEY is its key.

The gateway times each hold itself, from the engine's first token to the first that it releases, and this reads that
from /metrics after each request. So nothing else may be using the gateway. With keys, set FLINCH_METRICS_TOKEN too.
"""

import argparse
import os
import statistics
import time

import httpx
import orjson
from prometheus_client.parser import text_string_to_metric_families

from flinch_core.protocol.contract import CHAT_PATH
from testing.load.timing import table

SUBJECTS = ["tides", "bread", "bicycles", "glaciers", "bees", "clocks", "rainbows", "volcanoes", "sleep", "kites"]


def holds(http: httpx.Client) -> tuple[float, float]:
    """How many there have been, and their seconds."""
    headers = {"authorization": f"Bearer {os.environ.get('FLINCH_METRICS_TOKEN', 'unused')}"}
    families = text_string_to_metric_families(http.get("/metrics", headers=headers).raise_for_status().text)
    samples = [sample for family in families for sample in family.samples]
    count, seconds = (sum(s.value for s in samples if s.name == f"flinch_hold_seconds_{n}") for n in ("count", "sum"))
    return count, seconds


def one_stream(http: httpx.Client, model: str, subject: str) -> tuple[float, float, float]:
    """In seconds: the time to the first text, the part of it that was the hold, and the time for each later token."""
    body = {"model": model, "stream": True, "temperature": 0, "max_tokens": 24}
    messages = [{"role": "user", "content": f"Explain {subject} in a paragraph."}]
    (count, seconds), start, arrivals = holds(http), time.perf_counter(), []
    with http.stream("POST", CHAT_PATH, json=body | {"messages": messages}) as response:
        for line in response.raise_for_status().iter_lines():
            event = orjson.loads(line[6:]) if line.startswith("data: {") else {}
            if "error" in event:
                raise SystemExit(event["error"]["message"])
            if any(choice["delta"].get("content") for choice in event.get("choices", ())):
                arrivals.append(time.perf_counter() - start)
    if (after := holds(http))[0] != count + 1:
        raise SystemExit("The gateway has other streams, or /metrics is another replica's.")
    later = arrivals[len(arrivals) // 2 : -1]  # past the held tokens, and short of the last, which is not held back
    if len(later) < 2:
        raise SystemExit(f"The reply about {subject} was too short to time.")
    return arrivals[0], after[1] - seconds, (later[-1] - later[0]) / (len(later) - 1)


def run(url: str, model: str | None) -> None:
    headers = {"authorization": f"Bearer {os.environ.get('FLINCH_API_KEY', 'unused')}"}
    with httpx.Client(base_url=url.rstrip("/").removesuffix("/v1"), headers=headers, timeout=300) as http:
        name = model or http.get("/v1/models").raise_for_status().json()["data"][0]["id"]
        one_stream(http, name, "rain")  # to warm the engine
        times = [one_stream(http, name, subject) for subject in SUBJECTS]
    medians = (f"{statistics.median(column) * 1e3:,.0f} ms" for column in zip(*times, strict=True))
    print(table(["Model", "Time to first token", "Of which the hold", "Each later token"], [name, *medians]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", default="http://127.0.0.1:8000", help="the gateway")
    parser.add_argument("--model", help="default: the gateway's first")
    run(**vars(parser.parse_args()))
