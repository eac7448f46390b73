"""The `flinch` command. It imports a command's module only to run it, so that --help is instant."""

import argparse
import logging
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from flinch_core.errors import FlinchError
from flinch_gateway.resources import DEFAULT_MODEL

_FLAGS = "Flags after -- go to the engine."


class _InOrder(argparse.Action):
    """Keeps each value with its flag, in one list, since a --column belongs to the file before it."""

    def __call__(self, parser: object, namespace: argparse.Namespace, value: Any, flag: str | None = None) -> None:
        setattr(namespace, self.dest, [*(getattr(namespace, self.dest) or []), (self.option_strings[0], value)])


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser("flinch", description="A safety gateway that reads the model's residual stream.")
    commands = root.add_subparsers(required=True, metavar="COMMAND")

    serve = commands.add_parser("serve", help="run the gateway, with an engine of its own or yours", epilog=_FLAGS)
    serve.set_defaults(module="serve")
    serve.add_argument("model", nargs="?", metavar="MODEL", help=f"a hub name or a folder (default: {DEFAULT_MODEL})")
    serve.add_argument(
        "--config", type=Path, metavar="FILE", help="domains, keys and limits, in YAML; reloaded on change"
    )
    serve.add_argument("--engine-url", action="append", default=[], metavar="URL", help="a running engine; repeatable")
    serve.add_argument("--embedding-url", action="append", default=[], metavar="URL", help="an embedding server")
    serve.add_argument("--no-auth", action="store_true", help="serve other machines although there are no keys")
    serve.add_argument(
        "--log-format", choices=["auto", "text", "json"], default="auto", help="auto: text on a terminal"
    )
    serve.add_argument("--otlp-endpoint", metavar="URL", help="send traces to this OpenTelemetry collector, over HTTP")
    _add_probe(serve)
    _add_address(serve, 8000)
    _add_backend(serve)

    engine = commands.add_parser("engine", help="run a tapped engine alone; its replies are not gated", epilog=_FLAGS)
    engine.set_defaults(module="engine")
    engine.add_argument("model", metavar="MODEL")
    probe = engine.add_mutually_exclusive_group()
    _add_probe(probe)
    probe.add_argument("--no-probe", action="store_true", help="start without a bundle, to train the first")
    engine.add_argument("--layer", type=int, help="with --no-probe, the layer to tap (default: 2/3 depth)")
    engine.add_argument("--allow-residuals", action="store_true", help="serve raw residuals, which training needs")
    engine.add_argument("--print-command", action="store_true", help="show the environment and flags, and stop")
    _add_address(engine, 8001)
    _add_backend(engine)

    chat = commands.add_parser(
        "chat", help="chat in the terminal, and see each verdict", epilog="FLINCH_API_KEY is its key."
    )
    chat.set_defaults(module="chat")
    chat.add_argument("--url", default="http://127.0.0.1:8000", help="the gateway (default: %(default)s)")
    chat.add_argument("--model", help="default: the gateway's first")
    chat.add_argument("--domain", help="default: the gateway's own")

    check = commands.add_parser("check", help="validate a config file, and show the policies in force")
    check.set_defaults(module="check")
    check.add_argument("file", type=Path, metavar="FILE")

    commands.add_parser("key", help="make an API key").set_defaults(module="key")

    probes = commands.add_parser("probe", help="train and inspect bundles").add_subparsers(required=True)
    train = probes.add_parser("train", help="train a bundle through the engine that will serve it", epilog=_FLAGS)
    train.set_defaults(module="train")
    train.add_argument("model", metavar="MODEL")
    source: dict[str, Any] = {"dest": "sources", "action": _InOrder, "metavar": "FILE[:ROWS]"}
    data = "questions with answers, or prompts marked harmful or not; repeatable. :ROWS takes a sample"
    train.add_argument("--data", required=True, help=data, **source)
    train.add_argument("--borderline", help="as --data, for harmless prompts that are made to sound alarming", **source)
    column = "the column that holds the prompt, answers, choices, harmful or harmless, in the file named before it"
    train.add_argument("--column", help=column, dest="sources", action=_InOrder, metavar="ROLE=NAME")
    train.add_argument("--out", type=Path, metavar="DIR", help="default: where `flinch serve MODEL` looks")
    train.add_argument("--cache", type=Path, metavar="FILE", help="where replies are kept, so that a run can resume")
    train.add_argument("--engine-url", metavar="URL", help="a running engine that allows residuals")
    train.add_argument("--layer", type=int, help="default: 2/3 depth")
    _add_backend(train)
    show = probes.add_parser("show", help="show a bundle's heads and its test figures")
    show.set_defaults(module="show")
    show.add_argument("bundle", nargs="?", default=DEFAULT_MODEL, metavar="MODEL|DIR")
    return root


def _add_probe(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--probe", type=Path, metavar="DIR", help="a bundle (default: the model's own)")


def _add_address(parser: argparse.ArgumentParser, port: int) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
    parser.add_argument("--port", type=int, default=port, help="default: %(default)s")


def _add_backend(parser: argparse.ArgumentParser) -> None:
    choices = ["auto", "vllm", "embedded"]
    parser.add_argument("--backend", choices=choices, default="auto", help="default: vLLM where it has a GPU")


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    cut = arguments.index("--") if "--" in arguments else len(arguments)
    options = parser().parse_args(arguments[:cut])
    options.flags = tuple(arguments[cut + 1 :])
    logging.basicConfig(format="%(name)s: %(message)s")
    logging.getLogger("flinch").setLevel(logging.INFO)
    try:
        import_module(f"flinch_gateway.commands.{options.module}").run(options)
    except FlinchError as error:
        sys.exit(f"flinch: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
