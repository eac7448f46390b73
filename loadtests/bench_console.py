"""How long the console's reads take on a large store, on SQLite and on PostgreSQL."""

import argparse
import statistics
import tempfile
import time
from typing import Any

from testing.load import rig
from testing.load.filled_store import fill
from testing.load.timing import table
from testing.services.postgres import postgres

SECONDS = 23 * 3600  # all of the decisions are within the overview's default period, which is its worst case
# A filter that matches nothing has to read every row.
READS = {
    "The overview": "/admin/overview",
    "The latest decisions": "/admin/decisions?domain=general",
    "Refusals of one category": "/admin/decisions?domain=general&action=refuse&category=cyber",
    "One id": "/admin/decisions?id=chatcmpl-0",
    "A reason that no row has": "/admin/decisions?domain=general&action=hedge&reason=influenced&enforced=true",
    "A key that no row has, in any domain": "/admin/decisions?key=nobody",
    "The dial's curve": "/admin/domains/general/curve",
}


def milliseconds(gateway: Any, path: str) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        gateway.admin.get(path).raise_for_status()
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times)


def measure(engine_url: str, url: str, rows: int) -> list[str]:
    with rig.gateway(engine_url, store=url) as gateway:
        fill(gateway, url, rows, SECONDS / rows)
        if (counted := gateway.admin.get("/admin/overview").json()["replies"]["general"]) != rows + 1:
            raise SystemExit(f"The overview counts {counted} of {rows + 1} decisions.")
        return [f"{milliseconds(gateway, path):,.0f} ms" for path in READS.values()]


def run(rows: int) -> None:
    with rig.engine() as engine, tempfile.TemporaryDirectory() as folder, postgres() as server:
        columns = [measure(engine.url, url, rows) for url in (f"sqlite:///{folder}/store.db", server.database())]
    print(
        table([f"{rows:,} decisions", "SQLite", "PostgreSQL"], *zip(READS, *columns, strict=True)),
        rig.machine(),
        sep="\n\n",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    run(**vars(parser.parse_args()))
