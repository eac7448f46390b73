"""`flinch check`: validates a config file and shows the policies that it gives."""

import argparse

import yaml

from flinch_gateway.rules import Rules


def run(options: argparse.Namespace) -> None:
    print(
        yaml.safe_dump(
            Rules.load(options.file).config.model_dump(exclude_none=True), sort_keys=False, allow_unicode=True
        ),
        end="",
    )
