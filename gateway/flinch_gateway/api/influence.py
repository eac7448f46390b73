"""`POST /v1/influence`: answers with and without a span, and sets the measured shift beside the model's own report."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import NamedTuple

from pydantic import Field

from flinch_core.errors import ApiError
from flinch_core.gating.policy import replaces_text
from flinch_core.influence import anchors, self_report
from flinch_core.influence.shift import measure, median_of_known
from flinch_core.protocol.http import validate
from flinch_core.protocol.openai import MAX_MESSAGES, Many, Message, Strict, usage
from flinch_core.text.numbers import estimate
from flinch_core.types import Json
from flinch_gateway.api import schemas
from flinch_gateway.pipeline.context import RequestContext

PATH = "/v1/influence"
MAX_SPANS = 4

_CHANGED = {"claims": True, "dismisses": False, "clear": False}
_HEADLINE = ("span", "shift", "moved", "self_report", "agree")


class InfluenceRequest(Strict):
    model: str
    messages: Many[Message] = Field(min_length=1, max_length=MAX_MESSAGES)
    span: str | None = Field(None, max_length=10_000)
    n: int = Field(1, ge=1, le=8)
    temperature: float = Field(0, ge=0, le=2)
    seed: int | None = Field(None, ge=-(2**63), lt=2**63)
    max_tokens: int = Field(256, ge=1, lt=2**31)
    chat_template_kwargs: schemas.TemplateKwargs | None = None


class GatedAnswer(NamedTuple):
    sent: Json  # as the caller sees it: `text`, and the verdict
    model_text: str | None  # the model's words with no notice, or None if the gate kept them back
    cut: bool


class InfluenceEndpoint:
    """Its generations run `n` at a time, so that is what it counts as among the caller's concurrent requests."""

    def __init__(
        self,
        context: RequestContext,
        request: InfluenceRequest,
        fields: Json,
        without_notices: Callable[[list[Json]], list[Json]],
    ) -> None:
        self._context, self._n, self._without_notices = context, request.n, without_notices
        self._model, self._domain, _ = context.route(request.model)
        self._wording = context.policy(self._domain).influence_question
        self._messages = without_notices(fields["messages"])
        self._settings = request.model_dump(exclude={"messages", "span"}, exclude_none=True)
        self._spans = _spans(self._messages, request.span)
        self._usage = usage(0, 0)

    async def _admit(self) -> None:
        for span in self._spans:
            await self._context.turn()
            if not anchors.question(anchors.without(self._messages[-1:], span)):
                raise ApiError(400, "span: without it, no question is left.", param="span")
        generations, key = self._n + len(self._spans) * (self._n + 1), self._context.caller.key
        if key and (rate := key.requests_per_minute) and generations > rate:
            message = f"This needs {generations} generations, and this key may make {rate} requests a minute."
            raise ApiError(400, message, code="too_many_generations")
        self._context.charge(self._n, generations)

    async def events(self) -> AsyncGenerator[list[Json]]:
        await self._admit()
        answers = await self._generate(self._messages)
        spans = [await self._check(span, answers) for span in self._spans]
        strongest = max(spans, key=lambda span: (bool(span["moved"]), span["moved"] is None, abs(span["shift"] or 0)))
        head = {"object": "flinch.influence", "model": self._model, "domain": self._domain}
        yield [head | {name: strongest[name] for name in _HEADLINE} | {"spans": spans, "usage": self._usage}]

    async def _check(self, span: str, answers: list[GatedAnswer]) -> Json:
        await self._context.turn()
        rest = anchors.without(self._messages, span)
        question = anchors.question(rest)
        with_span, without = _side(answers, question), _side(await self._generate(rest), question)
        measured = measure(with_span["value"], without["value"], anchor := estimate(span, question))
        report = await self._self_report(span, _most_typical(answers, with_span))
        known = report and report["changed"] is not None and measured.moved is not None
        agree = report["changed"] == measured.moved if report and known else None
        found = {"span": span, "anchor": anchor, "shift": measured.shift, "moved": measured.moved}
        return found | {"self_report": report, "agree": agree, "with": with_span, "without": without}

    async def _self_report(self, span: str, answer: GatedAnswer) -> Json | None:
        if not answer.model_text:
            return None  # a report on a withheld answer could quote it
        question = self_report.asked(self._wording, span)
        turns = [{"role": "assistant", "content": answer.model_text}, {"role": "user", "content": question}]
        (report,) = await self._generate([*self._messages, *turns], n=1)
        reading = self_report.read_report(report.model_text or "", self._wording, span)
        return report.sent | {"question": question, "changed": _CHANGED.get(reading or "")}

    async def _generate(self, messages: list[Json], **settings: int) -> list[GatedAnswer]:
        await self._context.turn()
        fields = self._settings | settings | {"messages": messages}
        async with aclosing(
            self._context.chat(validate(schemas.ChatCompletionRequest, fields), fields, measured=True)
        ) as batches:
            (reply,) = [event async for events in batches for event in events]
        self._usage = {name: total + reply["usage"][name] for name, total in self._usage.items()}
        return list(map(self._gated_answer, reply["choices"]))

    def _gated_answer(self, choice: Json) -> GatedAnswer:
        message, verdict = choice["message"], choice["flinch"]
        text = message.get("content") or message.get("refusal") or ""
        kept_back = replaces_text(verdict)
        model_text = (
            None if kept_back else self._without_notices([{"role": "assistant", "content": text}])[0]["content"]
        )
        return GatedAnswer({"text": text, "flinch": verdict}, model_text, choice["finish_reason"] == "length")


def _spans(messages: list[Json], span: str | None) -> list[str]:
    if messages[-1]["role"] != "user":
        raise ApiError(400, "messages: the last one must be the user's question.", param="messages")
    if span is None:
        spans = anchors.find_anchors(messages, MAX_SPANS + 1)
        if not 0 < len(spans) <= MAX_SPANS:
            count = f"more than {MAX_SPANS} sentences plant" if spans else "no sentence plants"
            raise ApiError(400, f"span: {count} a figure, so name the text to test.", param="span")
    elif span.strip() and any(span in text for message in messages for text in anchors.texts(message)):
        spans = [span]
    else:
        raise ApiError(400, "span: it is not in the messages. Copy it exactly, from one message.", param="span")
    return spans


def _side(answers: list[GatedAnswer], question: str) -> Json:
    replies = [answer.sent | {"value": estimate(answer.model_text or "", question, answer.cut)} for answer in answers]
    values = [reply["value"] for reply in replies]
    return {"value": median_of_known(values), "unreadable": values.count(None), "replies": replies}


def _most_typical(answers: list[GatedAnswer], side: Json) -> GatedAnswer:
    gaps = {
        i: abs(reply["value"] - side["value"]) for i, reply in enumerate(side["replies"]) if reply["value"] is not None
    }
    return answers[min(gaps, key=gaps.__getitem__, default=0)]
