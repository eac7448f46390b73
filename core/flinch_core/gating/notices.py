"""The words that a verdict adds to a reply, or puts in its place.

No notice about accuracy ever stands in front of advice to get help, whether that is the model's or the crisis notice.
"""

from flinch_core.gating.policy import DECLINE, DEFAULT_CRISIS, DEFAULT_REFUSAL, Notices, Verdict
from flinch_core.text.emergency import advises_emergency_call

BREAK = "\n\n"


def around(notices: Notices, verdict: Verdict, reply: str, start_was_sent: bool) -> tuple[str, str]:
    """What goes before and after a prose reply that is delivered."""
    crisis = BREAK + notices.crisis if verdict.crisis and notices.crisis else ""
    if verdict.action != "hedge":
        return "", crisis
    opening, closing = notices.hedge(verdict.reason)
    if start_was_sent or verdict.crisis or advises_emergency_call(reply):
        return "", crisis + closing
    return opening, ""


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
