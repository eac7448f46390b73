"""Flags that several commands take."""

import argparse
from pathlib import Path

type Commands = argparse._SubParsersAction[argparse.ArgumentParser]

ENGINE_FLAGS = "Flags after -- go to the engine."


def add_probe(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--probe", type=Path, metavar="DIR", help="a bundle (default: the model's own)")


def add_address(parser: argparse.ArgumentParser, port: int) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
    parser.add_argument("--port", type=int, default=port, help="default: %(default)s")


def add_backend(parser: argparse.ArgumentParser) -> None:
    choices = ["auto", "vllm", "embedded"]
    parser.add_argument("--backend", choices=choices, default="auto", help="default: vLLM where it has a GPU")
