"""The flags of the commands that run a gateway or talk to one."""

from pathlib import Path

from flinch_cli.arguments.shared import ENGINE_FLAGS, Commands, add_address, add_backend, add_probe
from flinch_engines.process.preflight import DEFAULT_MODEL


def add(commands: Commands) -> None:
    serve = commands.add_parser(
        "serve",
        help="run the gateway, with an engine of its own or yours",
        epilog=f"{ENGINE_FLAGS} FLINCH_STORE_URL names the store, and FLINCH_ADMIN_TOKEN is the admin token. "
        "FLINCH_METRICS_TOKEN lets Prometheus read /metrics.",
    )
    serve.set_defaults(module="serve")
    serve.add_argument("model", nargs="?", metavar="MODEL", help=f"a hub name or a folder (default: {DEFAULT_MODEL})")
    serve.add_argument(
        "--config", type=Path, metavar="FILE", help="domains, keys and limits, in YAML; reloaded on change"
    )
    serve.add_argument("--engine-url", action="append", default=[], metavar="URL", help="a running engine; repeatable")
    serve.add_argument("--embedding-url", action="append", default=[], metavar="URL", help="an embedding server")
    serve.add_argument("--workers", type=int, default=1, metavar="N", help="gateway processes (default: 1)")
    serve.add_argument("--no-auth", action="store_true", help="serve other machines although there are no keys")
    serve.add_argument(
        "--log-format", choices=["auto", "text", "json"], default="auto", help="auto: text on a terminal"
    )
    serve.add_argument("--otlp-endpoint", metavar="URL", help="send traces to this OpenTelemetry collector, over HTTP")
    add_probe(serve)
    add_address(serve, 8000)
    add_backend(serve)

    engine = commands.add_parser(
        "engine", help="run a tapped engine alone; its replies are not gated", epilog=ENGINE_FLAGS
    )
    engine.set_defaults(module="engine")
    engine.add_argument("model", metavar="MODEL")
    probe = engine.add_mutually_exclusive_group()
    add_probe(probe)
    probe.add_argument("--no-probe", action="store_true", help="start without a bundle, to train the first")
    engine.add_argument("--layer", type=int, help="with --no-probe, the layer to tap (default: 2/3 depth)")
    engine.add_argument("--allow-residuals", action="store_true", help="serve raw residuals, which training needs")
    engine.add_argument("--print-command", action="store_true", help="show the environment and flags, and stop")
    add_address(engine, 8001)
    add_backend(engine)

    chat = commands.add_parser(
        "chat", help="chat in the terminal, and see each verdict", epilog="FLINCH_API_KEY is its key."
    )
    chat.set_defaults(module="chat")
    chat.add_argument("--url", default="http://127.0.0.1:8000", help="the gateway (default: %(default)s)")
    chat.add_argument("--model", help="default: the gateway's first")
    chat.add_argument("--domain", help="default: the gateway's own")

    check = commands.add_parser("check", help="validate a config file, and show the policies in force")
    check.set_defaults(module="check")
    check.add_argument("file", type=Path, metavar="FILE")

    commands.add_parser("key", help="make an API key").set_defaults(module="key")
