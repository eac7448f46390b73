"""`flinch serve`: the gateway, and the engine that it starts unless it is given some."""

import argparse
import asyncio
import os
import secrets
import socket
import tempfile

import uvloop

from flinch_core.errors import FlinchError
from flinch_engines.process.local_engine import LocalEngine
from flinch_engines.process.preflight import DEFAULT_MODEL
from flinch_gateway.api import monitoring
from flinch_gateway.auth.keys import MIN_KEY_LENGTH
from flinch_gateway.auth.local_only import is_loopback
from flinch_gateway.config.last_accepted import LastAccepted
from flinch_gateway.config.reload import LoadedConfig
from flinch_gateway.config.sharing import SharedConfig
from flinch_gateway.server.lifecycle import Service, make_tracer
from flinch_gateway.server.options import ServeOptions
from flinch_gateway.state import GatewayState
from flinch_gateway.store.database import URL_VARIABLE, Database
from flinch_gateway.telemetry.request_log import log_to_stderr

TOKEN_VARIABLE = "FLINCH_ADMIN_TOKEN"
MAX_WORKERS = 64


def run(arguments: argparse.Namespace) -> None:
    log_to_stderr(arguments.log_format)
    loaded = LoadedConfig.load(arguments.config)
    if loaded.keyring.is_open and not (is_loopback(arguments.host) or arguments.no_auth):
        raise FlinchError(
            f"Anyone who can reach {arguments.host} could use the model. Add `keys` to the config (see `flinch key`), "
            "or add --no-auth if the network, or a proxy in front, controls access."
        )
    if arguments.engine_url and (arguments.probe or arguments.flags):
        raise FlinchError("--probe and engine flags belong to the engine. Give them to `flinch engine`.")
    if not 1 <= arguments.workers <= MAX_WORKERS:
        raise FlinchError(f"--workers must be from 1 to {MAX_WORKERS}.")
    token = _admin_token(arguments.host)
    monitoring.metrics_token()  # a bad one is named before a download
    tracing, database = make_tracer(arguments.otlp_endpoint), Database(os.environ.get(URL_VARIABLE))
    if arguments.config:
        LastAccepted(arguments.config, database.name).check(loaded, arguments.no_auth)
    asyncio.run(database.open())
    listener = _bind(arguments.host, arguments.port)  # before a long download, not after
    engine = None if arguments.engine_url else _own_engine(arguments)
    options = ServeOptions(
        config=arguments.config,
        model=arguments.model,
        engine_urls=tuple(arguments.engine_url),
        own_engine_key=engine.key if engine else None,
        embedding_urls=tuple(arguments.embedding_url),
        no_auth=arguments.no_auth,
        admin_token=token or secrets.token_urlsafe(24),
        token_is_generated=not token,
        log_format=arguments.log_format,
        otlp_endpoint=arguments.otlp_endpoint,
        workers=arguments.workers,
        # Not under TMPDIR, as it holds a link to the engine's socket, whose path must be short.
        shared_folder=tempfile.mkdtemp(prefix="flinch-", dir="/tmp") if arguments.workers > 1 else None,
        first_pid=os.getpid(),
    )
    gateway = GatewayState(loaded, database, options)
    uvloop.run(Service(gateway, options, listener, SharedConfig.create(), engine, tracing).run())


def _admin_token(host: str) -> str:
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not (token.isascii() and token.isprintable()):
        raise FlinchError(f"{TOKEN_VARIABLE} must be one line of ASCII characters.")
    if 0 < len(token) < MIN_KEY_LENGTH and not is_loopback(host):
        raise FlinchError(f"Other machines can try {TOKEN_VARIABLE}, so it needs at least {MIN_KEY_LENGTH} characters.")
    return token


def _own_engine(arguments: argparse.Namespace) -> LocalEngine:
    from flinch_cli import engine_plan  # a gateway in front of other engines needs no hub client

    arguments.model = arguments.model or DEFAULT_MODEL
    return engine_plan.for_serving(arguments).prepare()


def _bind(host: str, port: int) -> socket.socket:
    """It does not listen yet, so during a download clients are refused, not left waiting."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except (OSError, OverflowError) as error:
        raise FlinchError(f"Cannot listen on {host} port {port}: {error}. Choose another with --port.") from None
    return listener
