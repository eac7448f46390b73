"""The entry point of each further process of --workers. Its options come from the first, down a pipe."""

import logging
import os
import pickle
import socket
import sys

import uvloop

from flinch_core.errors import FlinchError
from flinch_gateway.config.sharing import SharedConfig
from flinch_gateway.server.lifecycle import Service, make_tracer
from flinch_gateway.state import GatewayState
from flinch_gateway.store.database import URL_VARIABLE, Database
from flinch_gateway.telemetry.request_log import log_to_stderr


def main() -> None:
    options, listener_descriptor, config_descriptor = pickle.load(sys.stdin.buffer)
    logging.basicConfig()
    logging.getLogger("flinch").setLevel(logging.INFO)
    log_to_stderr(options.log_format)
    shared = SharedConfig(config_descriptor)
    snapshot = shared.read()
    gateway = GatewayState(snapshot.loaded, Database(os.environ.get(URL_VARIABLE)), options)
    gateway.restore(snapshot)
    listener = socket.socket(fileno=listener_descriptor)
    uvloop.run(Service(gateway, options, listener, shared, None, make_tracer(options.otlp_endpoint)).run_as_worker())


if __name__ == "__main__":
    try:
        main()
    except FlinchError as error:
        sys.exit(f"flinch: {error}")
