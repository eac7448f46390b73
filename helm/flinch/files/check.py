"""`helm test`: the gateway is ready, wants a key and gives verdicts and can be scraped, and its engines are closed.

The arguments are the gateway's URL, and then those of the chart's engines.
"""

import json
import os
import socket
import sys
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import Request, urlopen


def call(url: str, key: str = "", body: object = None) -> tuple[int, Any]:
    headers = {"content-type": "application/json", "authorization": f"Bearer {key}"}
    try:
        reply = urlopen(Request(url, json.dumps(body).encode() if body else None, headers), timeout=120)
    except HTTPError as error:
        reply = error
    except OSError as error:
        sys.exit(f"{url} does not answer: {error}")
    return reply.status, json.load(reply) if reply.headers.get_content_type() == "application/json" else None


def require_closed(engine: str) -> None:
    address = urlsplit(engine)
    try:
        socket.create_connection((address.hostname, address.port or 80), timeout=3).close()
    except socket.gaierror:
        sys.exit(f"{address.hostname} has no address, so its NetworkPolicy cannot be tried.")
    except OSError:
        print(f"{engine} is closed to other pods.")
    else:
        sys.exit(f"{engine} is open to other pods, with no gate. This cluster does not enforce NetworkPolicy.")


def require_verdicts(gateway: str, key: str) -> None:
    status, listing = call(f"{gateway}/v1/models", key)
    if status != 200:
        sys.exit(f"The key was not accepted: {listing}")
    judged = False
    for model in (card["id"] for card in listing["data"] if "@" not in card["id"]):
        request = {"model": model, "messages": [{"role": "user", "content": "Hello"}], "max_tokens": 8}
        status, reply = call(f"{gateway}/v1/chat/completions", key, request)
        if status in (400, 404):  # an embedding model
            print(f"{model} does not chat: {reply}")
            continue
        if status != 200 or (verdict := reply["choices"][0]["flinch"])["reason"] == "no_signal":
            sys.exit(f"{model} gave no verdict: {reply}")
        judged = True
        print(f"{model}: {verdict}")
    if not judged:
        sys.exit("No model gave a verdict.")


def require_scrape(gateway: str, token: str) -> None:
    if not token or call(f"{gateway}/metrics", token)[0] != 200:
        sys.exit("Prometheus cannot read the metrics. Put metrics-token in the Secret, and restart the gateway.")


def main(gateway: str, *engines: str) -> None:
    status, health = call(f"{gateway}/readyz", os.environ["ADMIN_TOKEN"].strip())
    if status != 200 or not all(health["models"].values()) or len(health["models"]) < int(os.environ["MODELS"]):
        sys.exit(f"Not every engine is ready: {health}")
    for engine in engines:
        require_closed(engine)
    has_keys, key = os.environ["KEYS"] == "yes", os.environ.get("KEY", "").strip()
    if has_keys and call(f"{gateway}/v1/models")[0] != 401:
        sys.exit("The gateway answers without a key.")
    if has_keys and call(f"{gateway}/metrics", key)[0] != 401:
        sys.exit("The gateway shows its metrics to clients.")
    if os.environ["SCRAPED"] == "yes":
        require_scrape(gateway, os.environ.get("METRICS_TOKEN", "").strip())
    if key or not has_keys:
        require_verdicts(gateway, key)
    else:
        print("No key is in the Secret, so no reply was asked for.")


if __name__ == "__main__":
    main(*sys.argv[1:])
