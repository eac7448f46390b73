"""Reads a job from each line of stdin, and writes what the client made of the reply. Import it before the client."""

import json
import sys

BASE_URL = sys.argv[1]

_answers, sys.stdout = sys.stdout, sys.stderr  # LiteLLM prints advice
_outside = []


def _stay_on_loopback(event, arguments):
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in ("127.0.0.1", b"127.0.0.1"):
        _outside.append(host)  # the clients swallow the error
        raise OSError(f"A client tried to reach {host}")


sys.addaudithook(_stay_on_loopback)


def weather(city: str) -> str:
    """Gives a city's weather."""
    return "sunny"


def serve(**apis):
    for line in sys.stdin:
        job = json.loads(line)
        try:
            answer = apis[job.pop("api")](**job)
        except Exception as error:
            answer = {"error": f"{type(error).__name__}: {error}"}
        assert not _outside, f"The client tried to reach {_outside}"
        print(json.dumps(answer), file=_answers, flush=True)
