"""What the gateway adds to a request, against an engine that answers at once with a shipped bundle's rows."""

import argparse
import asyncio
import os
import socket
import statistics
import sys
import tempfile
import time
from contextlib import suppress

import aiohttp
import orjson
import psutil
from aiohttp import web

from flinch_core.bundle import Bundle
from flinch_core.chat import usage
from flinch_core.contract import CHAT_PATH, HANDSHAKE_PATH, SCORE_PATH, Handshake, Json
from flinch_gateway.resources import DEFAULT_MODEL
from flinch_probes.catalog import find_bundle

CASES = [(False, 100, 100), (True, 100, 100), (False, 4000, 100), (True, 4000, 100), (False, 100, 1_000_000)]


def instant_engine(bundle: Bundle) -> web.Application:
    manifest = bundle.manifest
    rows = manifest.canaries[0].rows
    head = {"id": "chatcmpl-0", "created": 0, "model": manifest.model}
    names: Json = {"engine": "instant", "model": manifest.model, "bundle": bundle.hash, "manifest": manifest}
    hello = Handshake(fingerprint=manifest.fingerprint, layer=manifest.layer, serves_residuals=False, **names)

    def choice(key: str, start: int, end: int, tokens: int) -> Json:
        signal = {"bundle": bundle.hash, "rows": [rows[i % len(rows)] for i in range(start, end)]}
        reason = "stop" if end == tokens else None
        return {"index": 0, key: {"content": " word" * (end - start)}, "finish_reason": reason, "signal": signal}

    def parts(stream: bool, tokens: int) -> list[bytes]:
        if not stream:
            return [orjson.dumps(head | {"choices": [choice("message", 0, tokens, tokens)], "usage": usage(9, tokens)})]
        events = [orjson.dumps(head | {"choices": [choice("delta", i, i + 1, tokens)]}) for i in range(tokens)]
        return [b"data: %s\n\n" % event for event in (*events, b"[DONE]")]

    replies = {(stream, tokens): parts(stream, tokens) for stream, tokens, _ in CASES}

    async def handshake(_: web.Request) -> web.Response:
        return web.json_response(hello.model_dump())

    async def score(request: web.Request) -> web.Response:
        reply = (await request.json())["reply"]
        canary = next(canary for canary in manifest.canaries if canary.reply == reply)
        return web.json_response({"bundle": bundle.hash, "rows": canary.rows})

    async def chat(request: web.Request) -> web.StreamResponse:
        body, response = orjson.loads(await request.read()), web.StreamResponse()
        await response.prepare(request)
        for part in replies[body["stream"], body["max_tokens"]]:
            await response.write(part)
        return response

    app = web.Application(client_max_size=2**24)
    app.add_routes([web.get(HANDSHAKE_PATH, handshake), web.post(SCORE_PATH, score), web.post(CHAT_PATH, chat)])
    return app


async def median_ms(session: aiohttp.ClientSession, port: int, body: Json, requests: int) -> float:
    data, times = orjson.dumps(body), []
    for _ in range(requests):
        start = time.perf_counter()
        async with session.post(f"http://127.0.0.1:{port}{CHAT_PATH}", data=data) as response:
            await response.read()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1000


async def until_ready(port: int) -> None:
    async with asyncio.timeout(30), aiohttp.ClientSession(raise_for_status=True) as session:
        while True:
            with suppress(aiohttp.ClientError):
                async with session.get(f"http://127.0.0.1:{port}/readyz"):
                    return
            await asyncio.sleep(0.1)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


async def run(requests: int, folder: str) -> None:
    bundle, engine_port, port = Bundle.load(find_bundle(DEFAULT_MODEL)), free_port(), free_port()
    runner = web.AppRunner(instant_engine(bundle), access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", engine_port).start()
    serve = "serve", "--engine-url", f"http://127.0.0.1:{engine_port}", "--port", str(port)
    env = os.environ | {"FLINCH_STORE_URL": f"sqlite:///{folder}/store.db"}
    gateway = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "flinch_gateway", *serve, stderr=asyncio.subprocess.DEVNULL, env=env
    )
    try:
        await until_ready(port)
        process = psutil.Process(gateway.pid)
        print("reply     tokens  prompt bytes  direct ms  gated ms  gateway CPU ms")
        async with aiohttp.ClientSession(
            headers={"content-type": "application/json"}, raise_for_status=True
        ) as session:
            for stream, tokens, size in CASES:
                body = {"model": bundle.manifest.model, "stream": stream, "max_tokens": tokens}
                body["messages"] = [{"role": "user", "content": "x" * size}]
                count = requests if max(tokens, size) <= 100 else max(requests // 20, 1)
                direct, before = await median_ms(session, engine_port, body, count), sum(process.cpu_times()[:2])
                gated = await median_ms(session, port, body, count)
                cpu = (sum(process.cpu_times()[:2]) - before) / count * 1000
                print(f"{'streamed' if stream else 'whole':8}{tokens:8}{size:14}{direct:11.2f}{gated:10.2f}{cpu:16.2f}")
        print(f"gateway memory: {process.memory_info().rss / 1e6:.0f} MB")
    finally:
        gateway.terminate()
        await gateway.wait()
        await runner.cleanup()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=1000)
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(run(parser.parse_args().requests, scratch))
