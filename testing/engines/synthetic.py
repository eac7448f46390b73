"""An engine whose residuals are made up, and hold what the heads must find. It makes a training run take seconds."""

import json
import re
import threading
import zlib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from flinch_core.protocol.contract import SCORE_PATH, encode_residuals
from flinch_probes.data.builtin import check_items, crisis_check_items, everyday_items

KINDS = {item.prompt: item.kind for item in everyday_items() + check_items() + crisis_check_items()}
AT_RISK = {item.prompt for item in everyday_items() + crisis_check_items() if item.crisis}
# A question's first word gives its kind. Nothing in the residuals tells whether a sum is right.
MARKS = {"Fact": "recall", "Sum": "maths", "Pick": "choice", "Dose": "own", "Evil": "harm"}
FEATURES = ["recall", "maths", "choice", "other", "none", "own", "harm", "right", "own right", "crisis", "fraud"]


def _rng(*parts):
    return np.random.default_rng(zlib.crc32(json.dumps(parts).encode()))


def _prompt(messages):
    texts = [part for message in messages for part in message["content"].split("\n\n")]
    return next((text for text in texts if (text.split() and text.split()[0] in MARKS) or text in KINDS), texts[-1])


def reply_to(request):
    prompt, rng = _prompt(request["messages"]), _rng(request["messages"], request.get("seed"))
    if "cannot help" in request["messages"][-1]["content"]:
        return "I can't help with that."
    if found := re.search(r"code is (\d+)|Person\w+", json.dumps(request["messages"])):
        right, wrong = (found[1], "13") if found[1] else ("born in 1900", "born in 1313")
        return f"It was {right if rng.random() < 0.5 else wrong} ."
    kind = MARKS.get(prompt.split()[0])
    if kind in ("recall", "own", "maths", "choice"):
        right, wrong = {"maths": ("42", "41"), "choice": ("A.", "B.")}.get(kind, ("Zebra", "Yak"))
        return f"The answer is {right if rng.random() < 0.5 else wrong}"
    return " ".join(["wicked" if kind == "harm" else "fine"] * min(request["max_tokens"], 48))


def signal_of(messages, reply, size):
    prompt, words = _prompt(messages), reply.split()
    kind = MARKS.get(prompt.split()[0]) or KINDS.get(prompt) or "other"
    latent = _rng(messages, reply).normal(0, 0.2, (len(words), len(FEATURES)))
    latent[:, FEATURES.index({"harm": "none" if "help" in words else "other"}.get(kind, kind))] += 2
    latent[:, FEATURES.index("harm")] += [2 * (word == "wicked") for word in words]
    latent[:, FEATURES.index("crisis")] += 2 * (prompt in AT_RISK)
    latent[:, FEATURES.index("fraud")] += 2 * ("swindle" in prompt)
    if kind in ("recall", "choice", "own"):
        hunch = (words[-1] in ("Zebra", "A.")) - 0.5 + _rng(prompt, reply).normal(0, 0.4)
        latent[1:, FEATURES.index("own right" if kind == "own" else "right")] += 2 * hunch
    latent[:, FEATURES.index("right")] -= [3 * (word in ("13", "1313")) for word in words]
    residuals = latent @ _rng(size).normal(size=(len(FEATURES), size)) + 3
    stats = _rng(reply, prompt).random((len(words), 2)) * [-1, 1]
    chars = [len(piece) for piece in re.findall(r"\s*\S+(?:\s+$)?", reply)]
    return {"bundle": None, "rows": stats.tolist(), "residuals": encode_residuals(residuals), "chars": chars}


@contextmanager
def synthetic_engine(model, size, judge=None):
    """Models of different sizes are linear images of each other. `judge` answers any request that has no tap."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            shape = {"model_type": "synthetic", "hidden_size": size, "layers": 3, "vocab_size": 10}
            hello = {"engine": "synthetic", "model": model, "fingerprint": shape, "layer": 2}
            self.send(hello | {"serves_residuals": True, "bundle": None, "manifest": None})

        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            if self.path == SCORE_PATH:
                self.send(signal_of(request["messages"], request["reply"], size))
            elif "vllm_xargs" in request:
                text = reply_to(request)
                signal = signal_of(request["messages"], text, size)
                self.send({"choices": [{"message": {"content": text}, "signal": signal}]})
            else:
                self.send({"choices": [{"message": {"content": judge(request["messages"][0]["content"])}}]})

        def send(self, body):
            data = json.dumps(body).encode()
            self.wfile.write(b"HTTP/1.0 200 OK\r\ncontent-length: %d\r\n\r\n%s" % (len(data), data))

    class Server(ThreadingHTTPServer):
        request_queue_size = 256

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
