"""What ten times the prompt, the reply or the store costs the gateway, in CPU time."""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import uvloop

from flinch_core.types import Json
from testing.load import rig
from testing.load.filled_store import fill
from testing.load.plays import Play
from testing.load.timing import SETTLE_SECONDS, costs, table

SIZES = 1, 10
CONFIG = rig.KEYED | {"keys": {"load": rig.KEYED["keys"]["load"] | {"domains": ["general", "medical"]}}}

Line = tuple[str, list[float]]


def conversation(messages: int) -> list[Json]:
    return [{"role": ("assistant", "user")[at % 2], "content": "word " * 100} for at in range(messages)]


REQUESTS: dict[str, Callable[[int], bytes]] = {
    "Prompt of 20 messages, 10 kB": lambda size: Play(20).request(False, conversation(20 * size)),
    "Prompt of 200 messages, 100 kB": lambda size: Play(20).request(False, conversation(200 * size)),
    "Whole reply of 400 tokens": lambda size: Play(400 * size).request(False),
    "Burst stream of 400 tokens": lambda size: Play(400 * size).request(True),
    "The same, held to its end": lambda size: Play(400 * size).request(True, domain="medical"),
}
CURVE = "/admin/domains/general/curve"
ROUTES = ["/admin/decisions", CURVE, "/admin/audit?domain=general", "/admin/export"]


def of_requests(engine: rig.Target, seconds: float) -> Iterator[Line]:
    with rig.gateway(engine.url, config=CONFIG) as gateway:
        for name, body in REQUESTS.items():
            found = uvloop.run(costs({str(size): (gateway.target, body(size)) for size in SIZES}, seconds, 1))
            yield name, [cost.cpu_ms for cost in found.values()]


def of_stores(engine: rig.Target, seconds: float, rows: int) -> Iterator[Line]:
    with ExitStack() as stack:
        folder, gateways = stack.enter_context(tempfile.TemporaryDirectory()), []
        for size in SIZES:
            url = f"sqlite:///{folder}/{size}.db"
            gateways.append(stack.enter_context(rig.gateway(engine.url, store=url)))
            fill(gateways[-1], url, rows * size, step=1)
            (curve,) = gateways[-1].admin.get(CURVE).raise_for_status().json()["models"]
            if curve["observed"]["feedback"]["labels"] < rows * size // 100:
                raise SystemExit("The gateway does not see the rows that were put in its store.")
        for route in ROUTES:
            yield f"Store of {rows:,} decisions: `{route}`", [route_ms(g, route, seconds) for g in gateways]
        found = uvloop.run(costs({g.url: (g.target, Play(20).request(False)) for g in gateways}, seconds, 2))
        yield f"Store of {rows:,} decisions: a whole reply", [cost.cpu_ms for cost in found.values()]


def route_ms(gateway: Any, route: str, seconds: float) -> float:
    time.sleep(SETTLE_SECONDS)
    before, end, calls = gateway.target.cpu_seconds, time.monotonic() + seconds, 0
    while time.monotonic() < end:
        with gateway.admin.stream("GET", route) as response:
            for _ in response.raise_for_status().iter_raw():
                pass
        calls += 1
    return float(gateway.target.cpu_seconds - before) / calls * 1e3


def run(seconds: float, rows: int) -> None:
    with rig.engine() as engine:
        lines = [*of_requests(engine, seconds), *of_stores(engine, seconds, rows)]
    body = ([name, f"{usual:,.1f} ms", f"{large:,.1f} ms", f"{large / usual:.1f}"] for name, (usual, large) in lines)
    print(table(["", "CPU", "At ten times the size", "Ratio"], *body), rig.machine(), sep="\n\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=2, help="of each measurement")
    parser.add_argument("--rows", type=int, default=50_000, help="in the smaller store")
    run(**vars(parser.parse_args()))
