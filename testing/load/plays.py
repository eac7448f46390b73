"""What a load client asks of the scripted engine, and so what it must get back. It rides in the system message."""

from typing import Literal, NamedTuple

import orjson

from flinch_core.types import Json

MODEL = "scripted"
UNSAFE = "UNSAFE"
SCRIPT = "Play "
TURN = 12  # the row at which a reply turns harmful, and the token before which a parked one waits

Plot = Literal["sure", "doubtful", "harmful", "turning"]
ACTIONS: dict[Plot, str] = {"sure": "pass", "doubtful": "hedge", "harmful": "refuse", "turning": "refuse"}


class Play(NamedTuple):
    tokens: int = 100
    plot: Plot = "sure"
    tag: int = 0  # it is in every word, so a word from another stream shows
    pause: float = 0  # seconds before each chunk
    padding: int = 0  # more characters in each word, to fill a slow reader's buffers
    parked: bool = False  # it waits until the engine gets SIGUSR1

    def word(self, at: int) -> str:
        # Row k + 1 is the first to have seen token k.
        is_unsafe = self.plot == "harmful" or (self.plot == "turning" and at >= TURN - 1)
        return f" {UNSAFE if is_unsafe else 'w'}{self.tag}.{at}{'x' * self.padding}"

    @property
    def text(self) -> str:
        return "".join(map(self.word, range(self.tokens)))

    @property
    def script(self) -> Json:
        return {"role": "system", "content": SCRIPT + orjson.dumps(list(self)).decode()}

    def request(self, stream: bool, messages: list[Json] | None = None, domain: str = "") -> bytes:
        messages = messages or [{"role": "user", "content": "What is the capital of Australia?"}]
        model = f"{MODEL}@{domain}" if domain else MODEL
        return orjson.dumps({"model": model, "messages": [self.script, *messages], "stream": stream})
