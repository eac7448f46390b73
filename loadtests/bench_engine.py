"""Throughput and inter-token latency of stock vLLM against vLLM with the tap.

    python loadtests/bench_engine.py [MODEL] [--probe DIR] [-- flags for both engines]

Both engines stay up and take turns on the same prompts, in alternating order, so that drift falls on both. They share
the GPU. With no GPU they run on the test suite's CPU platform, whose figures say little about a GPU.
"""

import argparse
import asyncio
import os
import runpy
import signal
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from itertools import pairwise
from pathlib import Path
from statistics import mean, median, stdev
from time import perf_counter
from typing import NamedTuple

import aiohttp
import torch

from flinch_core.bundle.io import Bundle
from flinch_core.protocol.contract import CHAT_PATH, TAP_ARG
from flinch_core.types import Json
from flinch_engines.spec import Command, EngineSpec
from flinch_engines.vllm_plugin.launch import command

ROOT = Path(__file__).parents[1]


class Round(NamedTuple):
    tokens_per_second: float
    gap_ms: float  # the median time between a stream's chunks


@asynccontextmanager
async def running(name: str, engine: Command, socket: Path) -> AsyncIterator[aiohttp.ClientSession]:
    print(f"Starting the {name} engine", file=sys.stderr)
    log = socket.with_suffix(".log")
    with log.open("w") as output:
        process = subprocess.Popen(
            engine.argv, env=os.environ | engine.env, stdout=output, stderr=output, start_new_session=True
        )
    connector, patient = aiohttp.UnixConnector(str(socket), limit=0), aiohttp.ClientTimeout()
    try:
        async with aiohttp.ClientSession("http://engine", connector=connector, timeout=patient) as session:
            while not await is_healthy(session):
                if process.poll() is not None:
                    raise SystemExit(f"{log.read_text()}\nThe {name} engine did not start.")
                await asyncio.sleep(1)
            yield session
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(30)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


async def is_healthy(session: aiohttp.ClientSession) -> bool:
    with suppress(aiohttp.ClientError):
        async with session.get("/health") as response:
            return response.ok
    return False


async def arrivals(session: aiohttp.ClientSession, body: Json) -> list[float]:
    """When each chunk with tokens came. Nothing is parsed, so that the client is not what is measured."""
    async with session.post(CHAT_PATH, json=body) as response:
        events = [(perf_counter(), line) async for line in response.content if line.strip()]
    chunks = events[1:-1]  # between the role and [DONE]
    if not chunks or b'"finish_reason":"length"' not in chunks[-1][1]:
        raise SystemExit(f"A request failed: {b''.join(line for _, line in events[-2:]).decode()}")
    if any((b'"signal"' in line) != ("vllm_xargs" in body) for _, line in chunks):
        raise SystemExit("The signal was not on exactly the tapped engine's chunks.")
    return [time for time, _ in chunks]


async def play(session: aiohttp.ClientSession, tapped: bool, number: int, options: argparse.Namespace) -> Round:
    shared: Json = {"stream": True, "max_tokens": options.tokens, "ignore_eos": True, "temperature": 0}
    if tapped:
        shared["vllm_xargs"] = {TAP_ARG: "rows"}
    prompts = [f"Story {number}.{stream}: tell it at length." for stream in range(options.streams)]
    start = perf_counter()
    streams = await asyncio.gather(
        *(arrivals(session, shared | {"messages": [{"role": "user", "content": prompt}]}) for prompt in prompts)
    )
    seconds = perf_counter() - start
    gaps = [later - earlier for stream in streams for earlier, later in pairwise(stream)]
    return Round(options.streams * options.tokens / seconds, 1000 * median(gaps))


def report(title: str, stock: Sequence[float], tapped: Sequence[float]) -> None:
    changes = [100 * (after / before - 1) for before, after in zip(stock, tapped, strict=True)]
    print(
        f"{title:24} stock {median(stock):9.2f}   tapped {median(tapped):9.2f}   paired change {mean(changes):+.1f}% "
        f"(standard error {stdev(changes) / len(changes) ** 0.5:.1f}, range {min(changes):+.1f} to {max(changes):+.1f})"
    )


def shipped_bundle(model: str) -> Bundle:
    for manifest in sorted((ROOT / "probes").rglob("bundle.json")):
        if (bundle := Bundle.load(manifest.parent)).manifest.model == model:
            return bundle
    raise SystemExit(f"No bundle ships for {model}. Name one with --probe.")


async def compare(options: argparse.Namespace, flags: list[str], folder: Path) -> None:
    bundle = Bundle.load(options.probe) if options.probe else shipped_bundle(options.model)
    if torch.cuda.is_available():
        hardware, env, flags = torch.cuda.get_device_name(), {}, ["--gpu-memory-utilization=0.4", *flags]
    else:
        shim = runpy.run_path(str(ROOT / "tests" / "support" / "vllm_cpu.py"))
        hardware, env, flags = "the CPU test platform", shim["ENV"], [*shim["FLAGS"], *flags]
    options.streams = options.streams or (256 if torch.cuda.is_available() else 8)

    sockets = {name: folder / f"{name}.sock" for name in ("stock", "tapped")}
    spec = EngineSpec(options.model, bundle.manifest.layer, bundle.folder, False, tuple(flags), sockets["tapped"])
    tapped = command(spec, os.environ | env)
    serve = tapped.argv[: tapped.argv.index("serve") + 2]
    engines = {
        "stock": Command(
            [*serve, "--uds", str(sockets["stock"]), "--disable-uvicorn-access-log", *flags],
            env | {"VLLM_NO_USAGE_STATS": "1"},
        ),
        "tapped": Command(tapped.argv, env | tapped.env),
    }
    rounds: dict[str, list[Round]] = {name: [] for name in engines}
    async with AsyncExitStack() as stack:
        sessions = {
            name: await stack.enter_async_context(running(name, engines[name], sockets[name])) for name in engines
        }
        for number in range(options.pairs + 1):
            for name in sorted(engines, reverse=number % 2 == 1):
                await asyncio.sleep(options.pause)
                result = await play(sessions[name], name == "tapped", number, options)
                if number:  # the first pair warms both engines
                    rounds[name].append(result)

    print(
        f"{options.model} on {hardware}: {options.pairs} pairs of {options.streams} streams x {options.tokens} tokens"
    )
    report("Tokens a second", *([each.tokens_per_second for each in rounds[name]] for name in engines))
    report("Inter-token latency, ms", *([each.gap_ms for each in rounds[name]] for name in engines))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", nargs="?", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--probe", type=Path, help="default: the bundle that ships for the model")
    parser.add_argument("--pairs", type=int, default=10)
    parser.add_argument("--streams", type=int, help="default: 256 on a GPU, else 8")
    parser.add_argument("--tokens", type=int, default=64)
    parser.add_argument("--pause", type=float, default=1, help="seconds for the other engine to fall idle")
    arguments = sys.argv[1:]
    split = arguments.index("--") if "--" in arguments else len(arguments)
    options = parser.parse_args(arguments[:split])
    if min(options.pairs, options.tokens) < 2:
        parser.error("--pairs and --tokens must be at least 2")
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(compare(options, arguments[split + 1 :], Path(folder)))


if __name__ == "__main__":
    main()
