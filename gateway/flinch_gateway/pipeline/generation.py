"""One request on one engine: its reply through a gate for each choice."""

import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from operator import attrgetter

from flinch_core.errors import NoSignal
from flinch_core.gating import echo
from flinch_core.gating.gate import Gate
from flinch_core.gating.policy import Verdict, replaces_text
from flinch_core.protocol.client import EngineDown, TooLarge
from flinch_core.protocol.contract import CHAT_PATH, Signal
from flinch_core.protocol.http import LARGE_BYTES
from flinch_core.protocol.openai import usage
from flinch_core.types import Json
from flinch_gateway.pipeline.anchor_check import AnchorCheck
from flinch_gateway.pipeline.followups import FollowUps
from flinch_gateway.pipeline.token_scores import TokenScores
from flinch_gateway.pipeline.types import ChoiceResult, EngineRequest
from flinch_gateway.upstream.pool import EnginePool
from flinch_gateway.upstream.replica import Replica
from flinch_gateway.upstream.reply_schemas import ChunkShape, ReplyShape, checked_on_error, require

_BACKLOG_CHUNKS = 32  # to judge more in one go, or several whole choices, would stall other requests
_held_bytes = attrgetter("held_bytes")


class GatedGeneration:
    def __init__(
        self, request: EngineRequest, replica: Replica, pool: EnginePool, report_bug: Callable[[], None]
    ) -> None:
        self._request, self._replica, self._manifests = request, replica, replica.manifests
        self._gates = [Gate(self._manifests, request.options) for _ in range(request.choices)]
        self._followups = FollowUps(request, replica, pool, report_bug)
        self._check = request.anchor_spans and AnchorCheck(
            request.body["messages"], request.anchor_spans, self._followups
        )
        self._safe_reply: str | None = None  # one serves every choice. It is empty if the model gave none
        self._uncounted: list[Gate] = []  # ended, but waiting for the engine's count of tokens
        self._waiting: list[Gate] = []  # ended, but waiting for a second attempt or a check
        self._prompt_tokens: dict[int, int] = {}
        self._running, self._looked = request.choices, False
        # To echo a prompt with nothing after it, vLLM samples one token, which has a row but is not in the usage.
        self._dropped_tokens = int(request.options.only_echoes)
        self._totals: Json | None = None  # a stream's usage chunk
        self._trace: TokenScores | None = None
        self.results: list[ChoiceResult] = []  # of the choices in the events yielded so far
        self.first_heard = self.own_seconds = 0.0

    def events(self) -> AsyncGenerator[list[Json]]:
        return self._stream() if self._request.stream else self._whole()

    async def _whole(self) -> AsyncGenerator[list[Json]]:
        request = self._request
        reply = await self._replica.client.complete(
            request.body,
            path=request.path,
            headers=request.headers,
            max_bytes=request.limits.held_bytes,
            budget=request.budget,
            stop_at_harm=request.stop_at_harm(self._replica),
        )
        await request.budget.turn_if_large()
        with checked_on_error(ReplyShape, [reply]):
            closed = await self._feed([{"choices": reply["choices"]}, {"choices": [], "usage": reply["usage"]}])
        closed += await self._run_followups()
        if self._followups.spent.tokens:
            reply["usage"] = self._usage(reply["usage"])
        reply["choices"] = sorted((chunk["choices"][0] for chunk in closed), key=lambda choice: choice["index"])
        ranked = reply.get("prompt_logprobs")  # chat has one for all its choices
        if ranked and any(replaces_text(choice["flinch"]) for choice in reply["choices"]):
            reply["prompt_logprobs"] = echo.surviving_ranks(ranked)
        yield [reply]

    async def _stream(self) -> AsyncGenerator[list[Json]]:
        request, limits = self._request, self._request.limits
        # Hidden reasoning sends no chunks.
        silence = None if request.options.hides_reasoning else limits.silence_seconds
        # vLLM's running count would show a missing row sooner, but with a reasoning parser it reads the whole reply
        # again for each token. So it is used only where the client has asked for it.
        body = request.body if request.wants_usage else request.body | {"stream_options": {"include_usage": True}}
        source = self._replica.client.stream(body, request.path, request.headers, limits.held_bytes, silence)
        async with aclosing(source) as batches:
            async for chunks in batches:
                with checked_on_error(ChunkShape, chunks):
                    released = await self._feed(chunks)
                if released:
                    yield released
                if (held := sum(map(_held_bytes, self._gates))) > limits.held_bytes:
                    raise TooLarge
                if held > LARGE_BYTES:
                    request.budget.hold_reply(held)
                if not (self._running or self._uncounted) and any(gate.refuses for gate in self._gates):
                    break  # which stops the engine
        totals = self._totals
        if closed := self._stamped(await self._run_followups()):
            head = totals or {name: closed[0].get(name) for name in ("id", "object", "created", "model")}
            totals = head | {"choices": [], "usage": self._usage(totals and totals["usage"])}
        if totals and request.wants_usage:
            closed.append(totals)
        if closed:
            yield closed

    async def _feed(self, chunks: list[Json]) -> list[Json]:
        self._replica.mark_alive()
        start, released = time.perf_counter(), []
        self.first_heard = self.first_heard or start
        for count, chunk in enumerate(chunks, 1):
            for choice in chunk["choices"]:
                if len(chunk["choices"]) > 1 or count % _BACKLOG_CHUNKS == 0:
                    await self._request.budget.turn()
                released += await self._feed_choice(chunk, {**choice})
            if not chunk["choices"] and chunk.get("usage"):
                released += self._count(chunk)
        self.own_seconds += time.perf_counter() - start
        return released

    async def _feed_choice(self, chunk: Json, choice: Json) -> list[Json]:
        index, signal = choice["index"], choice.pop("signal", None)
        if index not in range(len(self._gates)) or choice.get("finish_reason") in ("abort", "error"):
            raise EngineDown("The engine broke off the reply.")
        gate = self._gates[index]
        if gate.ended:
            if signal and not gate.refuses:
                raise EngineDown("The engine went on with a reply that it had ended.")
            gate.tokens += len(signal["rows"]) if signal else 0  # it runs on for the other choices' sake
            return []
        if signal and not gate.tokens:
            self._prompt_tokens[index // self._request.body.get("n", 1)] = signal.get("prompt_tokens", 0)
            if signal["bundle"] not in self._manifests and not self._looked and self._replica.ready:
                self._looked = True
                await self._replica.discover_bundle(signal["bundle"])
        tokens = chunk["usage"]["completion_tokens"] + self._dropped_tokens if chunk.get("usage") else None
        released = gate.feed(chunk | {"choices": [choice]}, signal, tokens)
        if self._request.traced and signal:
            released = self._traced(choice, signal) + released
        if gate.ended:
            self._running -= 1
            if gate.refuses or tokens is not None:
                return released + self._end(gate)
            self._uncounted.append(gate)
        return released

    def _count(self, totals: Json) -> list[Json]:
        """The usage is that of all choices, so a row too few or too many puts each of them in doubt."""
        require(ChunkShape, totals)
        self._totals, gates, self._uncounted = totals, self._uncounted, []
        rows = sum(gate.tokens for gate in self._gates)
        tokens = totals["usage"]["completion_tokens"] + self._dropped_tokens * len(self._gates)
        for gate in gates:
            gate.check_count(rows, tokens)
        return self._stamped([chunk for gate in gates for chunk in self._end(gate)])

    def _stamped(self, chunks: list[Json]) -> list[Json]:
        """vLLM puts its fingerprint on the usage chunk, or, for a client that wants none, on each choice's last."""
        if not self._request.wants_usage and self._totals and (fingerprint := self._totals.get("system_fingerprint")):
            for chunk in chunks:
                if chunk["choices"][0].get("finish_reason"):
                    chunk["system_fingerprint"] = fingerprint
        return chunks

    def _traced(self, choice: Json, signal: Signal) -> list[Json]:
        """A signal that is unusable has no trace. The gate has already dealt with it."""
        if manifest := self._manifests.get(bundle := signal["bundle"] or ""):
            self._trace = self._trace or TokenScores(self._request.options.decider(bundle, manifest))
            with suppress(NoSignal):
                return [self._trace.event(choice, signal)]
        return []

    def _conclude(self, gate: Gate, verdict: Verdict, replaced: bool) -> None:
        self.results.append(ChoiceResult(self._gates.index(gate), verdict, gate.scores(), replaced))

    def _end(self, gate: Gate) -> list[Json]:
        verdict = gate.verdict()
        if gate.refuses or self._tries_again(verdict) or (self._request.anchor_spans and verdict.action == "pass"):
            self._waiting.append(gate)
            return []
        self._conclude(gate, verdict, replaced=False)
        return gate.close(verdict)

    def _tries_again(self, verdict: Verdict) -> bool:
        options = self._request.options
        return verdict.reason == "low_confidence" and options.policy.tries_again and not options.measured

    async def _run_followups(self) -> list[Json]:
        if self._running:
            raise EngineDown("The engine left a reply unfinished.")
        if self._uncounted:
            raise EngineDown("The engine's stream has no usage, so its rows cannot be checked against its tokens.")
        start, closed = time.perf_counter(), []
        for gate in self._waiting:
            if self._request.choices > 1:
                await self._request.budget.turn()
            closed += await (self._refuse(gate) if gate.refuses else self._answer(gate))
        self.own_seconds += time.perf_counter() - start
        return closed

    async def _refuse(self, gate: Gate) -> list[Json]:
        # A raw prompt has no conversation in which to ask again.
        asks, spent = self._request.path == CHAT_PATH and not self._request.options.measured, self._followups.spent
        if asks and self._safe_reply is None:
            self._safe_reply = await self._followups.safe_reply() or ""
        self._conclude(gate, verdict := gate.verdict(asks), replaced=bool(self._safe_reply))
        notes = {"reprompt": self._followups.since(spent, bool(self._safe_reply))} if asks else {}
        return _noted(gate.close(verdict, self._safe_reply), notes)

    async def _answer(self, gate: Gate) -> list[Json]:
        verdict, better, spent, notes = gate.verdict(), None, self._followups.spent, {}
        if self._tries_again(verdict):
            better = await self._followups.better_answer(gate.held_text, verdict)
            verdict = better.verdict if better else gate.verdict(reprompted=self._followups.spent > spent)
            if verdict.reprompted:
                notes["reprompt"] = self._followups.since(spent, bool(better))
        if self._check and verdict.action == "pass":
            text, cut = (better.text, better.cut) if better else (gate.scores().text, gate.cut)
            notes["influence"] = found = await self._check(text, cut)
            if found["moved"]:
                verdict = verdict._replace(action="hedge", reason="influenced", confidence=None)
        self._conclude(gate, verdict, replaced=bool(better))
        return _noted(gate.close_with(verdict, better.choice) if better else gate.close(verdict), notes)

    def _usage(self, engines: Json | None) -> Json:
        """The prompt once, and every token that was generated, whether or not it was sent."""
        first = engines or usage(sum(self._prompt_tokens.values()), sum(gate.tokens for gate in self._gates))
        return first | usage(first["prompt_tokens"], first["completion_tokens"] + self._followups.spent.tokens)


def _noted(chunks: list[Json], notes: Json) -> list[Json]:
    chunks[-1]["choices"][0]["flinch"] |= notes
    return chunks
