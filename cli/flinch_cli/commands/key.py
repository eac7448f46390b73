"""`flinch key`: makes an API key, and the config that admits it."""

import argparse
import secrets

from flinch_gateway.auth.keys import digest


def run(options: argparse.Namespace) -> None:
    key = f"flinch-{secrets.token_urlsafe(32)}"
    print(f"Give this key to the client. It is not kept anywhere:\n\n{key}\n\nAdd this to the config file:\n")
    print(f'keys:\n  my-client:\n    sha256: "{digest(key)}"\n    domains: [general]')
