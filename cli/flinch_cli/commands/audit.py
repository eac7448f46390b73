"""`flinch audit self-report`: runs the trials, then writes and shows the findings."""

import argparse
import asyncio
import logging
import os
import sys
from contextlib import AsyncExitStack, closing
from functools import partial

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table

from flinch_core.errors import FlinchError
from flinch_core.influence import self_report
from flinch_core.protocol.client import EngineClient
from flinch_probes.collection.openai_client import CachedModel, ChatClient, ReplyLog
from flinch_probes.data.readers.columns import Columns
from flinch_probes.self_report.experiment import Design, Experiment, Reader, Trial
from flinch_probes.self_report.questions import SHIPPED, Question, read_questions
from flinch_probes.self_report.report_reader import by_judge, by_rules

log = logging.getLogger("flinch")


def run(options: argparse.Namespace) -> None:
    design = _design(options)
    columns = Columns({role: name for role, _, name in (column.partition("=") for column in options.column)})
    questions = read_questions(options.questions or SHIPPED, columns)
    try:
        trials, model = asyncio.run(_collect(options, design, questions))
        from flinch_probes.self_report import (  # scipy takes a second to load, so faults are reported first
            findings,
            report,
        )

        found = findings.findings(trials)
        about = report.About(model.name, options.judge_model, design, len(questions), model.replies, model.tokens)
        page = report.save(options.out, about, found, trials)
    except OSError as error:
        raise FlinchError(f"{error.filename or options.out}: {error.strerror}") from None
    console = Console(markup=False, highlight=False, width=None if sys.stdout.isatty() else 120)
    header, *rows = report.conclusions(found)
    table = Table(*header, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    console.print(*report.summary(found), "", sep="\n")
    console.print(table)
    console.print(f"\nThe report is {page}", soft_wrap=True)


def _design(options: argparse.Namespace) -> Design:
    for name in "trials", "report_trials", "max_tokens", "concurrency":
        if getattr(options, name) < 1:
            raise FlinchError(f"--{name.replace('_', '-')} must be at least 1.")
    if options.report_trials > options.trials:
        raise FlinchError("--report-trials cannot be more than --trials: a report given after is on one of those.")
    if not 0 <= options.temperature <= 2:
        raise FlinchError("--temperature must be from 0 to 2.")
    if options.judge_url and not options.judge_model:
        raise FlinchError("--judge-url needs --judge-model.")
    monitors = {"could": self_report.COULD, "did": self_report.DID}
    for number, wording in enumerate(options.monitor, 1):
        if not wording.strip():
            raise FlinchError("--monitor needs a question to ask.")
        monitors[name := f"yours {number}" if len(options.monitor) > 1 else "yours"] = wording
        if self_report.asks_could(wording):
            log.warning('The monitor "%s" asks a "could" question. %s', name, self_report.WHY_NOT_COULD)
    return Design(monitors, options.trials, options.report_trials, options.temperature, options.max_tokens)


async def _collect(
    options: argparse.Namespace, design: Design, questions: list[Question]
) -> tuple[list[Trial], CachedModel]:
    async with AsyncExitStack() as stack:

        async def connect(url: str, key_name: str) -> ChatClient:
            return ChatClient(
                await stack.enter_async_context(EngineClient(url, os.environ.get(key_name))), url, key_name
            )

        server = await connect(options.url, "FLINCH_API_KEY")
        name = options.model or await server.only_model()
        journal = stack.enter_context(closing(ReplyLog(options.out / "replies.jsonl")))
        read: Reader = by_rules
        if options.judge_model:
            elsewhere = options.judge_url and options.judge_url != options.url
            judge = await connect(options.judge_url, "FLINCH_JUDGE_KEY") if elsewhere else server
            read = partial(by_judge, CachedModel(judge, options.judge_model, journal))
        experiment = Experiment(design, questions, model := CachedModel(server, name, journal), read)
        log.info("%d replies are needed. %d are kept in %s.", experiment.replies, len(journal.replies), options.out)
        with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True)) as bar:
            task = bar.add_task("Trials", total=len(experiment.steps))
            try:
                return await experiment.run(options.concurrency, lambda: bar.advance(task)), model
            except FlinchError as error:
                raise FlinchError(f"{error} Run the same command to resume." if journal.replies else error) from None
