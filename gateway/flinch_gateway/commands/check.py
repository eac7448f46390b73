"""`flinch check`: validates a config file and shows the policies that it gives."""

import argparse

import yaml

from flinch_gateway.config import load_config


def run(options: argparse.Namespace) -> None:
    print(yaml.safe_dump(load_config(options.file).model_dump(), sort_keys=False, allow_unicode=True), end="")
