"""The `flinch` command. It imports a command's module only to run it, so that --help is instant."""

import argparse
import logging
import sys
from importlib import import_module

from flinch_cli.arguments import audit, probe, serving
from flinch_core.errors import FlinchError


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser("flinch", description="A safety gateway that reads the model's residual stream.")
    commands = root.add_subparsers(required=True, metavar="COMMAND")
    for group in serving, probe, audit:
        group.add(commands)
    return root


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    cut = arguments.index("--") if "--" in arguments else len(arguments)
    options = parser().parse_args(arguments[:cut])
    options.flags = tuple(arguments[cut + 1 :])
    logging.basicConfig(format="%(name)s: %(message)s")
    logging.getLogger("flinch").setLevel(logging.INFO)
    try:
        import_module(f"flinch_cli.commands.{options.module}").run(options)
    except FlinchError as error:
        sys.exit(f"flinch: {error}")
    except ModuleNotFoundError as error:
        sys.exit(f"flinch: {error.name} is not installed. Engines and training need Flinch with all its dependencies.")
    except KeyboardInterrupt:
        sys.exit(130)
