"""Edits of one harm category's threshold. Each has a history of its own, under the same rules as the dial's."""

from typing import Annotated, Literal

from fastapi import Request
from pydantic import Field

from flinch_core.errors import ApiError
from flinch_core.heads.category import CATEGORIES
from flinch_core.protocol.http import read_request
from flinch_core.types import Json
from flinch_gateway.api.admin import edits
from flinch_gateway.api.admin.common import find
from flinch_gateway.state import GatewayState
from flinch_gateway.thresholds.domains import SettingVersion, ThresholdSetting, category_key


class CategoryChange(edits.Noted):
    threshold: Annotated[float, Field(gt=0, lt=1)] | Literal["off"]


def shown(gateway: GatewayState, domain: str, category: str) -> Json:
    policy, edit = find(gateway, domain).policy, _edit(gateway, domain, category)
    return {
        "category": category,
        "threshold": policy.categories.get(category, policy.harm_threshold),
        "version": edit.version,
        "source": edit.source,
    }


async def put(gateway: GatewayState, http: Request) -> Json:
    change, _ = await read_request(http, CategoryChange)
    setting = ThresholdSetting(threshold=1.0 if change.threshold == "off" else change.threshold)
    return await _change(gateway, http, setting, "set", change.note)


async def delete(gateway: GatewayState, http: Request) -> Json:
    return await _change(gateway, http, None, "delete", None)


async def _change(
    gateway: GatewayState, http: Request, setting: ThresholdSetting | None, change: str, note: str | None
) -> Json:
    domain, category = find(gateway, http.path_params["name"]).name, http.path_params["category"]
    if category not in CATEGORIES:
        raise ApiError(400, f"There is no category {category[:64]!r}. The categories are {', '.join(CATEGORIES)}.")
    await gateway.store.follow_dials()
    key, edit = category_key(domain, category), _edit(gateway, domain, category)
    edits.require_unchanged(http, key, edit)
    if setting or edit.setting:
        await edits.commit(gateway, http, key, SettingVersion(edit.version + 1, setting), change, note)
    return shown(gateway, domain, category)


def _edit(gateway: GatewayState, domain: str, category: str) -> SettingVersion:
    return gateway.thresholds.edits.get(category_key(domain, category), SettingVersion())
