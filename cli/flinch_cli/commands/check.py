"""`flinch check`: validates a config file and shows the policies that it gives."""

import argparse
import sys

import yaml

from flinch_core.influence.self_report import WHY_NOT_COULD, asks_could
from flinch_gateway.config.reload import LoadedConfig


def run(options: argparse.Namespace) -> None:
    settings = LoadedConfig.load(options.file).config.model_dump(exclude_none=True)
    for name, policy in settings["domains"].items():
        if asks_could(policy["influence_question"]):
            print(f'flinch: domains.{name}.influence_question is a "could" question. {WHY_NOT_COULD}', file=sys.stderr)
        if "max_confident_wrong" in policy:
            del policy["threshold"]
    yaml.safe_dump(settings, sys.stdout.buffer, encoding="utf-8", sort_keys=False, allow_unicode=True)
