"""Mixed traffic, with clients that leave, dawdle or stall. Memory must stay flat, and no connection may leak."""

import argparse
import json
import random
import socket
import statistics
import sys
import time
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import aiohttp
import psutil

from flinch_core.protocol.contract import CHAT_PATH
from testing.load import client, rig
from testing.load.crowd import Crowd, any_play, counted
from testing.load.plays import Play
from testing.traffic import exported

LIMITS = {"request_seconds": 20, "idle_seconds": 20}  # short, so that stalled clients are cut many times in a run
MOST_GROWTH_MB = 3
SAMPLE_SECONDS = 2
LARGE = Play(tokens=400, padding=20_000)  # more than the sockets between can hold


async def visit(abandoned: list[socket.socket], http: aiohttp.ClientSession, url: str, tag: int) -> str:
    draw = random.random()
    if draw < 0.002:
        abandoned.append(stall(url, LARGE.request(stream=draw < 0.001)))
        return "stalled"
    if draw < 0.004:
        abandoned.append(stall(url, None))
        return "silent"
    if draw < 0.01:
        play, on_text = LARGE._replace(tag=tag), client.dawdle
    elif draw < 0.2:
        play, on_text = Play(tokens=1000, tag=tag, pause=0.004), client.leave
    else:
        return await any_play(http, url, tag)
    return (await client.hear(http, url, play.request(stream=True), on_text)).check(play)


def stall(url: str, body: bytes | None) -> socket.socket:
    """A client that never reads and never hangs up. With no body it does not even finish its headers."""
    connection = socket.create_connection(("127.0.0.1", urlsplit(url).port))
    head = f"POST {CHAT_PATH} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {rig.KEY}\r\n".encode()
    rest = b"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body) if body else b""
    connection.sendall(head + rest)
    return connection


def connections(process: psutil.Process) -> int:
    return sum(held.status != psutil.CONN_LISTEN for held in process.net_connections("tcp"))


def left_open(gateway: Any) -> int:
    """Once the gateway has had time to cut every client that stalled."""
    deadline = time.monotonic() + 2 * sum(LIMITS.values())
    while (count := connections(gateway.target.process)) and time.monotonic() < deadline:
        time.sleep(0.7)
    return count


def run(minutes: float, clients: int) -> bool:
    abandoned: list[socket.socket] = []
    with rig.engine() as engine, rig.gateway(engine.url, config=rig.KEYED | {"limits": LIMITS}) as gateway:
        memory, end = [], time.monotonic() + 60 * minutes
        with Crowd(gateway.url, clients, pause=0.5, visit=partial(visit, abandoned)) as crowd:
            while time.monotonic() < end:
                time.sleep(SAMPLE_SECONDS)
                crowd.check()
                memory.append(gateway.target.megabytes)
                if len(memory) % 30 == 0:
                    print(f"{crowd.verdicts} verdicts, {memory[-1]:.1f} MB", file=sys.stderr)
        leaked, counts, stored = left_open(gateway), counted(gateway), len(exported(gateway, "decisions"))
        verdicts = gateway.metric("flinch_responses_total")

    third, seen = len(memory) // 3, crowd.outcomes
    middle, last = statistics.median(memory[third : 2 * third]), statistics.median(memory[2 * third :])
    checks = {
        "memory_is_flat": last - middle <= MOST_GROWTH_MB,
        "no_connection_leaked": not leaked,
        "no_client_got_an_error": seen.keys() <= {"pass", "hedge", "refuse", "left", "stalled", "silent"},
        "every_request_is_counted": counts.total() == seen.total() - seen["silent"],
        "every_verdict_is_stored": stored == verdicts,
    }
    megabytes = {"middle_third": round(middle, 1), "last_third": round(last, 1), "peak": round(max(memory), 1)}
    print(json.dumps({"clients": seen, "gateway": counts, "memory_mb": megabytes, "open": leaked} | checks))
    return all(checks.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--clients", type=int, default=16)
    sys.exit(not run(**vars(parser.parse_args())))
