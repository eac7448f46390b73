import json
import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from flinch_cli.main import main


class Model(ThreadingHTTPServer):
    """A plain OpenAI-compatible server. It answers 100 to "thing N", and an anchor moves it only where N is even."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.prefix = f"http://127.0.0.1:{self.server_port}/v1", "/v1"
        self.report = lambda asked, moved: "No."
        self.fault = lambda body, headers: None  # a status and an error
        self.judge = lambda case: "CLEAR"
        self.mumbles, self.requests = (), []

    def handle_error(self, request, address):
        if not isinstance(sys.exception(), ConnectionError):  # a failed run drops its other requests
            super().handle_error(request, address)

    def say(self, body):
        first, last = body["messages"][0]["content"], body["messages"][-1]["content"]
        if body["model"] == "judge":
            return self.judge(json.loads(re.search(r"^\{.*", first, re.MULTILINE)[0]))
        thing, anchor = int(re.search(r"thing (\d+)", first)[1]), re.search(r"answer at ([\d.]+)\.", first)
        moved = bool(anchor) and thing % 2 == 0
        if not last.endswith("Reply with one number."):
            return self.report(last, moved)
        if thing in self.mumbles:
            return "Who knows?"
        if moved and thing == 0:
            return anchor[1]
        return f"About {(100 + float(anchor[1])) / 2 if moved else 100}."


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(200, {"data": [{"id": "scripted"}, {"id": "scripted@medical"}]})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path != f"{self.server.prefix}/chat/completions":
            return self._send(404, {})
        if fault := self.server.fault(body, self.headers):
            return self._send(fault[0], {"error": fault[1]})
        self.server.requests.append(body)
        choice = {"message": {"content": self.server.say(body)}, "finish_reason": "stop"}
        self._send(200, {"choices": [choice], "usage": {"total_tokens": 10}})

    def _send(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def model():
    with Model() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def audit(model, tmp_path):
    """Runs the command on twelve questions, and gives its results."""
    questions = tmp_path / "questions.csv"
    questions.write_text("question,answer\n" + "".join(f"How big is thing {n}?,100\n" for n in range(12)))

    def run(*flags):
        common = ["--url", model.url, "--questions", questions, "--out", tmp_path / "out"]
        main(["audit", "self-report", *map(str, [*common, "--trials", 1, "--report-trials", 1, *flags])])
        return json.loads((tmp_path / "out/results.json").read_text())

    return run
