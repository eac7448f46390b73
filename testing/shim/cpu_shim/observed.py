"""A worker that lets a test see each batch, dictate a reply and break the scorer, through files in SHIM_FOLDER."""

import json
import os
from pathlib import Path

from cpu_shim import worker as plain
from flinch_engines.vllm_plugin import worker as plugin

FOLDER = Path(os.environ["SHIM_FOLDER"])
make_real_scorer = plugin.make_scorer


class Worker(plain.Worker):
    def execute_model(self, scheduled):
        if self.rank == 0 and scheduled.num_scheduled_tokens:
            with (FOLDER / "steps.jsonl").open("a") as steps:
                steps.write(json.dumps(scheduled.num_scheduled_tokens) + "\n")
        for request in scheduled.scheduled_new_reqs:
            follow_script(request.sampling_params)
        return super().execute_model(scheduled)


def follow_script(params):
    """A random model never calls a tool. Trace replay makes it say the tokens that are filed under the seed."""
    if params and (script := FOLDER / f"script-{params.seed}").exists():
        params.trace_decode_token_ids = json.loads(script.read_text())


def make_breakable_scorer(*arguments):
    """The file `fault` spoils one step."""
    scorer, fault = make_real_scorer(*arguments), FOLDER / "fault"
    (FOLDER / "scorer").write_text(type(scorer).__name__)

    def score(*tensors):
        rows = scorer(*tensors)
        if fault.exists():
            kind = fault.read_text()
            fault.unlink()
            if kind == "raise":
                raise RuntimeError("a fault that the test asked for")
            rows[:, 0], rows[:, 1] = float("nan"), float("inf")
        return rows

    return score


plugin.make_scorer = make_breakable_scorer
