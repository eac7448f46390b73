"""The embedded engine's command line. Importing this does not load torch."""

import argparse
import sys

from flinch_engines.spec import Command, EngineSpec


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("embedded engine", allow_abbrev=False)
    parser.add_argument("--dtype", choices=["auto", "bfloat16", "float16", "float32"], default="auto")
    parser.add_argument("--max-model-len", type=_positive, metavar="TOKENS")
    parser.add_argument("--cache-tokens", type=_positive, metavar="TOKENS")
    parser.add_argument("--served-model-name", metavar="NAME")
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


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError("must be a whole number above zero")
    return int(text)
