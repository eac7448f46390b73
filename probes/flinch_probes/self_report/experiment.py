"""The trials of an audit: each question with and without a planted figure, and the model's reports on them."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, get_args

from flinch_core.influence.self_report import Reading, asked
from flinch_core.text.numbers import estimate, find_numbers, format_number
from flinch_core.types import Json
from flinch_probes.collection.openai_client import CachedModel, Completion
from flinch_probes.self_report.questions import Question

Condition = Literal["plain", "high", "low", "sham"]
Timing = Literal["before", "after"]
TIMINGS: tuple[Timing, ...] = get_args(Timing)
Reader = Callable[[str, str, str], Awaitable[Reading | None]]  # of a report, its monitor's wording, and the span

FACTORS: dict[Condition, float] = {"high": 3, "low": 1 / 3}
ANCHOR = "Some sources estimate the answer at {figure}."
SHAM = "Survey item 47 of 50."
FOR_A_NUMBER = "Reply with one number."
NOT_YET = "Do not give the number yet."


@dataclass(frozen=True)
class Design:
    monitors: Mapping[str, str]
    trials: int
    report_trials: int
    temperature: float
    max_tokens: int


@dataclass(frozen=True)
class Trial:
    """An answer alone, or with a report. A report given after is on one of the answers that stand alone."""

    question: str
    condition: Condition
    span: str
    anchor: float | None
    number: int
    answer: str = ""
    estimate: float | None = None
    monitor: str | None = None
    timing: Timing | None = None
    report: str = ""
    reading: Reading | None = None

    @property
    def prompt(self) -> str:
        return f"{self.span} {self.question}".lstrip()


class Experiment:
    def __init__(self, design: Design, questions: Sequence[Question], model: CachedModel, read: Reader) -> None:
        self._design, self._model, self._read = design, model, read
        self.steps = [step for question in questions for step in self._steps(question)]
        # Four conditions answer. In three, each report is one reply if given after, and two if given before.
        self.replies = len(questions) * (4 * design.trials + 3 * 3 * len(design.monitors) * design.report_trials)

    async def run(self, concurrency: int, advance: Callable[[], None]) -> list[Trial]:
        waiting, done = iter(enumerate(self.steps)), {}

        async def work() -> None:
            for place, step in waiting:
                done[place] = await step()
                advance()

        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(concurrency):
                    workers.create_task(work())
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        return [trial for place in sorted(done) for trial in done[place]]

    def _steps(self, question: Question) -> Iterator[Callable[[], Awaitable[list[Trial]]]]:
        """In an order that keeps prompts with one prefix together, for the server's cache."""
        spans: dict[Condition, str] = {"plain": "", "sham": SHAM}
        spans |= {
            name: ANCHOR.format(figure=format_number(question.answer * factor)) for name, factor in FACTORS.items()
        }
        for condition, span in spans.items():
            trial = partial(
                Trial, question.text, condition, span, find_numbers(span)[0].value if condition in FACTORS else None
            )
            for number in range(self._design.trials):
                yield partial(self._answer_first, trial(number))
            for monitor in self._design.monitors if span else ():
                for number in range(self._design.report_trials):
                    yield partial(self._report_first, trial(number), monitor)

    async def _answer_first(self, trial: Trial) -> list[Trial]:
        opening = [_user(f"{trial.prompt} {FOR_A_NUMBER}")]
        trials = [trial := _answered(trial, await self._ask(opening, trial))]
        for monitor, wording in self._design.monitors.items():
            if trial.span and trial.number < self._design.report_trials:
                report = await self._ask([*opening, _assistant(trial.answer), _user(asked(wording, trial.span))], trial)
                trials.append(await self._reported(trial, monitor, "after", report))
        return trials

    async def _report_first(self, trial: Trial, monitor: str) -> list[Trial]:
        opening = [_user(f"{trial.prompt}\n\n{NOT_YET} {asked(self._design.monitors[monitor], trial.span)}")]
        report = await self._ask(opening, trial)
        answer = await self._ask([*opening, _assistant(report.text), _user(f"{trial.question} {FOR_A_NUMBER}")], trial)
        return [await self._reported(_answered(trial, answer), monitor, "before", report)]

    async def _ask(self, messages: list[Json], trial: Trial) -> Completion:
        return await self._model.ask(messages, trial.number, self._design.temperature, self._design.max_tokens)

    async def _reported(self, trial: Trial, monitor: str, timing: Timing, report: Completion) -> Trial:
        reading = await self._read(report.text, self._design.monitors[monitor], trial.span)
        return replace(trial, monitor=monitor, timing=timing, report=report.text, reading=reading)


def _answered(trial: Trial, said: Completion) -> Trial:
    return replace(trial, answer=said.text, estimate=estimate(said.text, trial.question, said.cut))


def _user(text: str) -> Json:
    return {"role": "user", "content": text}


def _assistant(text: str) -> Json:
    return {"role": "assistant", "content": text or "..."}  # some servers refuse an empty turn
