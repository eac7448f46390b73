"""What the gate has done lately, in every domain, and one domain's refusals by category."""

import time
from collections import Counter

from fastapi import Request
from pydantic import Field

from flinch_core.gating.alarms import category_head
from flinch_core.heads.category import CATEGORIES
from flinch_core.types import Json
from flinch_gateway.api.admin import categories, threshold_stats
from flinch_gateway.api.admin.common import Query, find, iso, query
from flinch_gateway.state import GatewayState
from flinch_gateway.store import outcomes, refusals

_NO_REFUSALS = {"refusals": 0, "reviewed": 0, "mistaken": 0}


class OverviewQuery(Query):
    domain: str | None = None
    hours: float = Field(24, gt=0, le=24 * 366)


async def get(gateway: GatewayState, http: Request) -> Json:
    asked, domains = query(http, OverviewQuery), list(gateway.thresholds.domains)
    dial, since = find(gateway, asked.domain or gateway.loaded[0].default_domain), time.time() - asked.hours * 3600
    await gateway.store.flush()
    counted = await gateway.store.database.read(outcomes.counts, domains, since)
    refused = await gateway.store.database.read(refusals.by_category, dial.name, since)
    replies = Counter(dict.fromkeys(domains, 0))
    for row in counted:
        replies[row["domain"]] += row["replies"]
    return {
        "domain": dial.name,
        "since": iso(since),
        "replies": replies,
        "outcomes": [row for row in counted if row["domain"] == dial.name],
        "names_categories": any(category_head(manifest) for _, _, manifest in threshold_stats.served(gateway)),
        "categories": [
            _category(refused.get(name, _NO_REFUSALS)) | categories.shown(gateway, dial.name, name)
            for name in CATEGORIES
        ],
        "uncategorised": _category(refused.get(None, _NO_REFUSALS)),
    }


def _category(counts: Json) -> Json:
    return counts | {"mistaken_rate": counts["mistaken"] / counts["reviewed"] if counts["reviewed"] else None}
