"""`flinch engine`: a tapped engine on its own, for a gateway's --engine-url or for training."""

import argparse
import os
import shlex
from dataclasses import replace

from flinch_cli import engine_plan
from flinch_core.errors import FlinchError


def run(options: argparse.Namespace) -> None:
    if options.layer is not None and not options.no_probe:
        raise FlinchError("--layer goes with --no-probe. A bundle names its own layer.")
    if options.no_probe:
        plan = engine_plan.for_training(options.model, options.layer, options.backend, options.flags)
    else:
        plan = engine_plan.for_serving(options)
    spec = replace(plan.spec, host=options.host, port=options.port, allow_residuals=options.allow_residuals)
    argv, env = plan.command(spec)
    if options.print_command:
        print(*(f"{name}={shlex.quote(value)}" for name, value in env.items()), shlex.join(argv))
        return
    plan.fetch()
    os.execve(argv[0], argv, os.environ | env)
