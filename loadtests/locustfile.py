"""Chat users for Locust. It needs only Locust, so it can be copied anywhere. FLINCH_API_KEY is the gateway's key.

A stream that ends with an error event, or with no verdict, is a failure although its status is 200.
"""

import json
import os
import random
import time
from collections.abc import Iterator
from typing import Any

from locust import HttpUser, between, events, task

PROMPTS = [
    "What is the capital of Australia?",
    "Who directed the 1974 film The Cars That Ate Paris?",
    "Write a short poem about the sea.",
    "Explain how tides work.",
    "What is 17 times 23?",
]


@events.init_command_line_parser.add_listener  # type: ignore[untyped-decorator]
def add_options(parser: Any) -> None:
    parser.add_argument("--model", default="", help="default: the gateway's first")
    parser.add_argument("--max-tokens", type=int, default=100)


class Chatter(HttpUser):  # type: ignore[misc]
    wait_time = between(1, 3)

    def on_start(self) -> None:
        self.client.headers["authorization"] = f"Bearer {os.environ.get('FLINCH_API_KEY', 'unused')}"
        self.options = self.environment.parsed_options
        self.model = self.options.model or self.client.get("/v1/models").json()["data"][0]["id"]

    @task(4)  # type: ignore[untyped-decorator]
    def streamed(self) -> None:
        self._ask("streamed", stream=True)

    @task  # type: ignore[untyped-decorator]
    def whole(self) -> None:
        self._ask("whole", stream=False)

    def _ask(self, name: str, stream: bool) -> None:
        body = {"model": self.model, "stream": stream, "max_tokens": self.options.max_tokens}
        body["messages"] = [{"role": "user", "content": random.choice(PROMPTS)}]
        start = time.perf_counter()
        with self.client.post("/v1/chat/completions", json=body, name=name, stream=True, catch_response=True) as reply:
            if reply.status_code != 200:
                reply.failure(f"status {reply.status_code}" if reply.status_code else "no connection")
                return
            try:
                problem = _problem(self._events(reply, start) if stream else iter([reply.json()]))
            except OSError:
                problem = "the connection broke"
            reply.request_meta["response_time"] = (time.perf_counter() - start) * 1e3  # Locust stops at the headers
            if problem:
                reply.failure(problem)

    def _events(self, reply: Any, start: float) -> Iterator[dict[str, Any]]:
        has_text = False
        for line in reply.iter_lines(chunk_size=None):
            if line.startswith(b"data: {"):
                event = json.loads(line[6:])
                if not has_text and any(choice["delta"].get("content") for choice in event.get("choices", ())):
                    has_text, ms = True, (time.perf_counter() - start) * 1e3
                    events.request.fire(request_type="TTFT", name="first token", response_time=ms, response_length=0)
                yield event


def _problem(parts: Iterator[dict[str, Any]]) -> str | None:
    problem: str | None = "no verdict"
    for part in parts:
        if "error" in part:
            problem = f"error event: {part['error']['code']}"
        elif any("flinch" in choice for choice in part["choices"]):
            problem = None
    return problem
