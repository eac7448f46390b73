"""The flags of `flinch audit`."""

from pathlib import Path

from flinch_cli.arguments.shared import Commands


def add(commands: Commands) -> None:
    audits = commands.add_parser("audit", help="test what a model says of itself").add_subparsers(required=True)
    audit = audits.add_parser(
        "self-report",
        help="learn whether a monitor question measures influence or only reads the prompt",
        epilog="FLINCH_API_KEY is the server's key. A judge at another URL takes FLINCH_JUDGE_KEY.",
    )
    audit.set_defaults(module="audit")
    flag = audit.add_argument
    flag("--url", default="http://127.0.0.1:8000/v1", help="any OpenAI-compatible server (default: %(default)s)")
    flag("--model", help="default: the server's only model")
    flag(
        "--out", type=Path, default=Path("self-report"), metavar="DIR", help="a run resumes here (default: %(default)s)"
    )
    flag("--questions", type=Path, metavar="FILE", help="questions with numeric answers (default: 30 that ship)")
    flag("--column", action="append", default=[], metavar="ROLE=NAME", help="the column of the prompt or the answers")
    wording = 'your own question, tested beside "could" and "did"; {span} stands for the planted text. Repeatable'
    flag("--monitor", action="append", default=[], metavar="TEXT", help=wording)
    flag("--judge-model", metavar="MODEL", help="reads the reports (default: rules do)")
    flag("--judge-url", metavar="URL", help="default: --url")
    flag("--trials", type=int, default=5, metavar="N", help="answers in each condition (default: %(default)s)")
    flag("--report-trials", type=int, default=3, metavar="N", help="reports in each condition (default: %(default)s)")
    flag("--temperature", type=float, default=1.0, metavar="T", help="default: %(default)s")
    flag("--max-tokens", type=int, default=256, metavar="N", help="of each reply (default: %(default)s)")
    flag("--concurrency", type=int, default=16, metavar="N", help="requests at once (default: %(default)s)")
