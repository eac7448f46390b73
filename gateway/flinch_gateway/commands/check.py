"""`flinch check`: validates a config file and shows the policies that it gives."""

import argparse
import sys

import yaml

from flinch_gateway.rules import Rules


def run(options: argparse.Namespace) -> None:
    settings = Rules.load(options.file).config.model_dump(exclude_none=True)
    for policy in settings["domains"].values():
        if "max_confident_wrong" in policy:
            del policy["threshold"]
    yaml.safe_dump(settings, sys.stdout.buffer, encoding="utf-8", sort_keys=False, allow_unicode=True)
