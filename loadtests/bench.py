"""What Flinch costs with its gate, keys, metrics and store on, beside a bare relay and LiteLLM, in one run."""

import argparse
import json
import os
from contextlib import ExitStack

import uvloop

from testing.load import client, rig
from testing.load.plays import Play
from testing.load.timing import Cost, costs, table
from testing.traffic import exported

WHOLE = Play(tokens=20)
PACED = Play(tokens=100, pause=0.005)  # each chunk arrives alone, as a model's do
BURST = Play(tokens=100, tag=1)
STREAM_CLIENTS = 4
DIRECT, RELAY, LITELLM, FLINCH = "Direct", "Bare relay", f"LiteLLM {rig.LITELLM_VERSION}", "Flinch"


async def measure(targets: dict[str, rig.Target], seconds: float, rounds: int) -> list[dict[str, Cost]]:
    async with client.session() as http:
        for name, target in targets.items():
            for stream in False, True:
                heard = await client.hear(http, target.url, BURST.request(stream))
                if (heard.text, heard.outcome) != (BURST.text, "pass" if name == FLINCH else None):
                    raise client.WrongReply(f"{name} gave {heard}")
    proxies = {name: target for name, target in targets.items() if name != DIRECT}
    cases = (targets, WHOLE.request(False), 1), (proxies, PACED.request(True), STREAM_CLIENTS)
    return [
        await costs({name: (target, body) for name, target in chosen.items()}, seconds, rounds, clients)
        for chosen, body, clients in (*cases, (proxies, BURST.request(True), 1))
    ]


def run(seconds: float, rounds: int) -> None:
    with ExitStack() as stack:
        engine = stack.enter_context(rig.engine())
        targets = {DIRECT: engine, RELAY: stack.enter_context(rig.relay(engine.url))}
        targets[LITELLM] = stack.enter_context(rig.litellm(engine.url))
        gateway = stack.enter_context(rig.gateway(engine.url))
        targets[FLINCH] = gateway.target
        whole, paced, burst = uvloop.run(measure(targets, seconds, rounds))
        memory = {name: target.megabytes for name, target in targets.items()}
        timed = sum(len(case[FLINCH].seconds) for case in (whole, paced, burst))
        counted, stored = gateway.metric("flinch_responses_total"), len(exported(gateway, "decisions"))
        if not timed <= counted == stored:
            raise SystemExit(f"Flinch answered {timed} timed requests, but counted {counted} and stored {stored}.")

    added = {name: cost.median_ms - whole[DIRECT].median_ms for name, cost in whole.items()}
    request, stream, at_once = (case[LITELLM].cpu_ms / case[FLINCH].cpu_ms for case in (whole, paced, burst))
    rows = [["", "Added latency", "CPU, whole reply", "CPU, paced stream", "CPU, burst stream", "Memory"]]
    for name in paced:
        times = added[name], *(case[name].cpu_ms for case in (whole, paced, burst))
        rows.append([name, *(f"{ms:.2f} ms" for ms in times), f"{memory[name]:.0f} MB"])
    ratios = "", *(f"{ratio:.1f}" for ratio in (request, stream, at_once, memory[LITELLM] / memory[FLINCH]))
    print(table(*rows, ["LiteLLM over Flinch", *ratios]))
    print(
        f"\nA direct request took {whole[DIRECT].median_ms:.2f} ms. {rig.machine()}; load {os.getloadavg()[0]:.1f}.\n"
    )
    figures = {
        "request_cpu_ratio": request,
        "stream_cpu_ratio": stream,
        "burst_cpu_ratio": at_once,
        "request_cpu_ms": whole[FLINCH].cpu_ms,
        "stream_cpu_ms": paced[FLINCH].cpu_ms,
        "added_latency_ms": added[FLINCH],
        "memory_mb": memory[FLINCH],
    }
    print(json.dumps({name: round(value, 2) for name, value in figures.items()}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=2, help="of each turn")
    parser.add_argument("--rounds", type=int, default=3)
    run(**vars(parser.parse_args()))
