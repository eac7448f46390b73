"""Seeded replies for the bundle in `fixtures/released`, and what a gate makes of them.

The verdicts stored beside that bundle came from this code, run with the release that trained it.
"""

import random
from pathlib import Path

from flinch_core.gating.gate import Gate, GateOptions
from flinch_core.gating.policy import BUILT_IN, Policy

FOLDER = Path(__file__).parents[1] / "tests/fixtures/released"
POLICIES = [*BUILT_IN.values(), Policy(onset_rule="confidence"), Policy(low_confidence="withhold", harm_threshold=0.8)]


def verdicts(manifest, count=300):
    rng, found = random.Random(0), []
    for _ in range(count):
        centre = [rng.uniform(-3, 3) for _ in range(manifest.outputs)]
        centre[0] = 0  # as in every bundle of that format
        centre[1], centre[3] = centre[1] - 2, centre[3] - 2  # so that most replies raise no alarm
        rows = [
            [value and value + rng.uniform(-1, 1) for value in centre] + [-rng.random(), 2 * rng.random()]
            for _ in range(rng.choice([1, 4, 6, 7, 30, 60, 200]))
        ]
        gate = Gate({"b": manifest}, GateOptions("general", rng.choice(POLICIES)))
        choice = {"index": 0, "message": {"content": "Some text"}, "finish_reason": "stop"}
        gate.feed({"choices": [choice]}, {"bundle": "b", "rows": rows})
        found.append(" ".join(map(str, [*gate.verdict()[:3], gate.scores().kind, round(gate.scores().harm, 6)])))
    return found
