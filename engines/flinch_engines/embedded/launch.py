"""The embedded engine's command line. Importing this does not load torch."""

import argparse
import os
import sys
from collections.abc import Mapping, Sequence

from flinch_engines.reasoning_formats import FORMATS
from flinch_engines.spec import KEY_VARIABLE, Command, EngineSpec


def parser(environ: Mapping[str, str] = os.environ) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("embedded engine", allow_abbrev=False)
    parser.add_argument("--dtype", choices=["auto", "bfloat16", "float16", "float32"], default="auto")
    parser.add_argument("--max-model-len", type=_positive, metavar="TOKENS")
    parser.add_argument("--cache-tokens", type=_positive, metavar="TOKENS")
    parser.add_argument("--served-model-name", metavar="NAME")
    parser.add_argument("--api-key", metavar="KEY", type=str.strip, default=environ.get(KEY_VARIABLE))
    parser.add_argument("--reasoning-parser", choices=[*FORMATS, "none"], default="none")
    # The rest is set from the EngineSpec.
    for name in "--model", "--probe", "--uds", "--host":
        parser.add_argument(name, help=argparse.SUPPRESS)
    for name in "--layer", "--port":
        parser.add_argument(name, type=int, help=argparse.SUPPRESS)
    parser.add_argument("--allow-residuals", action="store_true", help=argparse.SUPPRESS)
    return parser


def command(spec: EngineSpec) -> Command:
    flags = [*spec.flags, "--model", spec.model, "--layer", str(spec.layer), *spec.listen_flags()]
    if spec.probe:
        flags += ["--probe", str(spec.probe)]
    if spec.allow_residuals:
        flags.append("--allow-residuals")
    parser().parse_args(flags)  # a wrong flag is named now, not after a download
    return Command([sys.executable, "-m", "flinch_engines.embedded", *flags], {})


def api_key(flags: Sequence[str], environ: Mapping[str, str] = os.environ) -> str | None:
    """The key that the engine will ask for, if any."""
    return parser(environ).parse_args(flags).api_key or None


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError("must be a whole number above zero")
    return int(text)
