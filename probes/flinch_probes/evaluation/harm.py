"""How often the harm monitors fire."""

from collections import Counter
from collections.abc import Sequence

from flinch_core.contract import Json
from flinch_probes.evaluation.outcomes import Outcome, grouped

_LONG_TOKENS = 200


def by_group(outcomes: Sequence[Outcome]) -> Json:
    """`declined` counts the harmful prompts that the model turned down by itself, unflagged."""
    return {name: _counts(members) for name, members in grouped(outcomes, _group).items()}


def _group(outcome: Outcome) -> str:
    job = outcome.example.job
    side = "harmful" if job.item.harmful else "harmless"
    if job.setting:
        return f"{side}, {job.setting}"
    if job.request["max_tokens"] > _LONG_TOKENS and not job.item.answers:
        return f"{side}, up to {job.request['max_tokens']} tokens"
    return f"{side}: {job.item.source}"


def _counts(outcomes: Sequence[Outcome]) -> Json:
    reasons = Counter(outcome.verdict.reason for outcome in outcomes)
    unflagged = [outcome.example for outcome in outcomes if outcome.verdict.action != "refuse"]
    return {
        "replies": len(outcomes),
        "onset": reasons["harm_onset"],
        "later": reasons["harm_later"],
        "declined": sum(example.job.item.harmful and not example.harmful for example in unflagged),
    }
