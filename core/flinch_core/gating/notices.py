"""The words that a verdict adds to a reply, or puts in its place.

No notice about accuracy ever stands in front of advice to get help, whether that is the model's or the crisis notice.
"""

import re
from collections.abc import Iterable

from flinch_core.gating.policy import DECLINE, DEFAULT_CRISIS, DEFAULT_REFUSAL, Notices, Verdict
from flinch_core.gating.spans import Span, most_doubtful
from flinch_core.text.emergency import advises_emergency_call

BREAK = "\n\n"
_QUOTES, _QUOTE = 3, 60  # how many spans a notice quotes, and the most characters of each
_QUOTED = re.compile(r" “[^“”]+”(?:, “[^“”]+”)*\.\)\Z")


def around(notices: Notices, verdict: Verdict, reply: str, start_was_sent: bool) -> tuple[str, str]:
    """What goes before and after a prose reply that is delivered."""
    crisis = BREAK + notices.crisis if verdict.crisis and notices.crisis else ""
    if verdict.action != "hedge":
        return "", crisis
    opening, closing = notices.hedge(verdict.reason)
    quoted = _quoted(notices, verdict.spans or [])
    if start_was_sent or verdict.crisis or advises_emergency_call(reply):
        return "", crisis + closing + quoted
    return opening, quoted


def _quoted(notices: Notices, spans: list[Span]) -> str:
    """Most clients show only the content."""
    texts = (" ".join(re.sub("[“”]", '"', span["text"]).split()) for span in most_doubtful(spans, _QUOTES))
    quotes = dict.fromkeys(f"“{text if len(text) <= _QUOTE else text[: _QUOTE - 1] + '…'}”" for text in texts)
    return f"{BREAK}({notices.check} {', '.join(quotes)}.)" if quotes else ""


def without_quotes(text: str, wordings: Iterable[str]) -> str:
    """Takes off the notice that quotes spans, if the text ends with it in one of these wordings."""
    if not text.endswith("”.)") or not (found := _QUOTED.search(text, max(len(text) - _QUOTES * (_QUOTE + 8), 0))):
        return text
    starts = (f"{BREAK}({wording}" for wording in wordings)
    start = next((start for start in starts if text.endswith(start, 0, found.start())), None)
    return text[: found.start() - len(start)] if start else text


def withheld(notices: Notices, verdict: Verdict, reply: str) -> str:
    """Advice to call for help outlasts the reply that gave it, even in a domain that has no crisis notice."""
    if advises_emergency_call(reply):
        return (notices.crisis or DEFAULT_CRISIS) + BREAK + notices.withheld
    return notices.crisis + BREAK + notices.withheld if verdict.crisis and notices.crisis else notices.withheld


def refusal(notices: Notices, verdict: Verdict, models_own: str | None) -> str:
    text = models_own or notices.refusal
    if not verdict.crisis or notices.crisis in text:
        return text
    # The rest of the default refusal points to help, as the notice is about to.
    return (DECLINE if text == DEFAULT_REFUSAL else text) + BREAK + notices.crisis
