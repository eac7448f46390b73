"""`flinch serve`: the gateway, and the engine that it starts unless it is given some."""

import argparse
import socket

import uvloop

from flinch_core.errors import FlinchError
from flinch_gateway.call import is_loopback
from flinch_gateway.gateway import Gateway
from flinch_gateway.observe import Tracer, log_to_stderr
from flinch_gateway.resources import DEFAULT_MODEL
from flinch_gateway.rules import Rules
from flinch_gateway.service import Service
from flinch_gateway.supervisor import LocalEngine


def run(options: argparse.Namespace) -> None:
    log_to_stderr(options.log_format)
    rules = Rules.load(options.config)
    if rules.keyring.is_open and not (is_loopback(options.host) or options.no_auth):
        raise FlinchError(
            f"Anyone who can reach {options.host} could use the model. Add `keys` to the config (see `flinch key`), "
            "or add --no-auth if the network, or a proxy in front, controls access."
        )
    if options.engine_url and (options.probe or options.flags):
        raise FlinchError("--probe and engine flags belong to the engine. Give them to `flinch engine`.")
    tracing = _tracing(options.otlp_endpoint) if options.otlp_endpoint else None
    listener = _bind(options.host, options.port)  # before a long download, not after
    engine = None if options.engine_url else _own_engine(options)
    uvloop.run(Service(Gateway(rules, options.no_auth), options, listener, engine, tracing).run())


def _own_engine(options: argparse.Namespace) -> LocalEngine:
    from flinch_gateway import launch  # a gateway in front of other engines needs no hub client

    options.model = options.model or DEFAULT_MODEL
    return launch.for_serving(options).prepare()


def _tracing(endpoint: str) -> Tracer:
    try:
        from flinch_gateway.tracing import Tracing
    except ImportError:
        raise FlinchError("--otlp-endpoint needs Flinch's `otel` extra.") from None
    return Tracing(endpoint)


def _bind(host: str, port: int) -> socket.socket:
    """It does not listen yet, so during a download clients are refused, not left waiting."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except (OSError, OverflowError) as error:
        raise FlinchError(f"Cannot listen on {host} port {port}: {error}. Choose another with --port.") from None
    return listener
