"""The entry point of each further process of --workers. Its options come from the first, down a pipe."""

import logging
import os
import pickle
import socket
import sys

import uvloop

from flinch_core.errors import FlinchError
from flinch_gateway.gateway import Gateway
from flinch_gateway.observe import log_to_stderr
from flinch_gateway.rules import Rules
from flinch_gateway.service import Service, make_tracer
from flinch_gateway.store.database import URL_VARIABLE, Database


def main() -> None:
    options, descriptor = pickle.load(sys.stdin.buffer)
    logging.basicConfig()
    logging.getLogger("flinch").setLevel(logging.INFO)
    log_to_stderr(options.log_format)
    rules = Rules.load(options.config)
    if options.has_keys and rules.keyring.is_open:
        raise FlinchError(f"{options.config} has no keys left, which would let anyone in.")
    gateway = Gateway(rules, Database(os.environ.get(URL_VARIABLE)), options)
    listener = socket.socket(fileno=descriptor)
    uvloop.run(Service(gateway, options, listener, None, make_tracer(options.otlp_endpoint)).run_as_worker())


if __name__ == "__main__":
    try:
        main()
    except FlinchError as error:
        sys.exit(f"flinch: {error}")
