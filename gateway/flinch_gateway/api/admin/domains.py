"""The dial's routes. An edit is in the store before it is acknowledged, and names the setting that it replaced."""

from contextlib import suppress
from typing import Self

from fastapi import Request, Response
from pydantic import Field, model_validator

from flinch_core.errors import ApiError
from flinch_core.gating import thresholds
from flinch_core.gating.policy import Adapt, Target
from flinch_core.protocol.http import json_response, read_request
from flinch_core.types import Json
from flinch_gateway.api.admin import edits, threshold_stats
from flinch_gateway.api.admin.common import Query, dated, find, query
from flinch_gateway.state import GatewayState
from flinch_gateway.store import threshold_history
from flinch_gateway.store.database import StoreDown
from flinch_gateway.thresholds.domains import Calibration, DomainThreshold, SettingVersion, ThresholdSetting


class Change(edits.Noted):
    threshold: float | None = Field(None, ge=0, le=1)
    max_confident_wrong: Target | None = None
    adapt: Adapt | None = None
    calibration: Calibration | None = None

    @model_validator(mode="after")
    def _is_one_dial(self) -> Self:
        if (self.threshold is None) == (self.max_confident_wrong is None):
            raise ValueError("give exactly one of threshold and max_confident_wrong")
        if self.adapt and not self.max_confident_wrong:
            raise ValueError("adapt needs a max_confident_wrong to steer towards")
        return self


class Rollback(edits.Noted):
    version: int = Field(ge=0, lt=2**31)


class HistoryQuery(Query):
    before: int | None = Field(None, ge=0, lt=2**31)


class CurveQuery(Query):
    calibration: Calibration | None = None


async def listed(gateway: GatewayState, _: Request) -> Json:
    await _catch_up(gateway)
    domains = [threshold_stats.domain(gateway, dial) for dial in gateway.thresholds.domains.values()]
    return {"domains": domains, "models": list(gateway.pool.bundles()), "store": {"up": gateway.store.up}}


async def get(gateway: GatewayState, http: Request) -> Response:
    await _catch_up(gateway)
    return _shown(gateway, find(gateway, http.path_params["name"]))


async def put(gateway: GatewayState, http: Request) -> Response:
    change, _ = await read_request(http, Change)
    dial, bundles = await _to_edit(gateway, http), threshold_stats.served(gateway)
    if not bundles and (change.max_confident_wrong or change.calibration not in (None, "bundle")):
        raise ApiError(503, "No engine is ready, so there is no calibration to check this against.", code="not_ready")
    fits, calibration = dial.setting.fits, change.calibration or dial.setting.calibration
    if change.calibration:
        fits = await gateway.store.database.read(threshold_stats.fits, dial.name, calibration, bundles)
    setting = ThresholdSetting(**change.model_dump(exclude={"note", "calibration"}), calibration=calibration, fits=fits)
    _require_reachable(setting, bundles)
    return await _commit(gateway, http, dial, setting, "set", change.note)


async def delete(gateway: GatewayState, http: Request) -> Response:
    dial = await _to_edit(gateway, http)
    if not dial.edit.setting:
        return _shown(gateway, dial, replaced=dial.setting.shown())
    return await _commit(gateway, http, dial, None, "delete", None)


async def rollback(gateway: GatewayState, http: Request) -> Response:
    wish, _ = await read_request(http, Rollback)
    dial = await _to_edit(gateway, http)
    old = (
        await gateway.store.database.read(threshold_history.at, dial.name, wish.version)
        if wish.version
        else SettingVersion()
    )
    if not old:
        raise ApiError(404, f"version: {dial.name} has versions 0 to {dial.edit.version}.", param="version")
    if old.setting:
        _require_reachable(old.setting, threshold_stats.served(gateway))
    return await _commit(gateway, http, dial, old.setting, "rollback", wish.note or f"To version {wish.version}")


async def history(gateway: GatewayState, http: Request) -> Json:
    name, before = find(gateway, http.path_params["name"]).name, query(http, HistoryQuery).before
    return {"history": list(map(dated, await gateway.store.database.read(threshold_history.listed, name, before)))}


async def curve(gateway: GatewayState, http: Request) -> Json:
    dial, calibration = find(gateway, http.path_params["name"]), query(http, CurveQuery).calibration
    await gateway.store.flush()
    models = await gateway.store.database.read(
        threshold_stats.curves, dial, calibration, threshold_stats.served(gateway)
    )
    return {"domain": dial.name, **models}


async def _catch_up(gateway: GatewayState) -> None:
    if gateway.store.up:
        with suppress(StoreDown):
            await gateway.store.follow_dials()


async def _to_edit(gateway: GatewayState, http: Request) -> DomainThreshold:
    name = find(gateway, http.path_params["name"]).name
    await gateway.store.follow_dials()
    dial = find(gateway, name)
    edits.require_unchanged(http, name, dial.edit)
    return dial


def _require_reachable(setting: ThresholdSetting, bundles: threshold_stats.Served) -> None:
    """A target that answers from context cannot meet is not refused: they are all gated, and the dial says why."""
    for model, bundle, manifest in threshold_stats.from_memory(bundles):
        try:
            if setting.max_confident_wrong:
                thresholds.lowest_threshold(setting.table(bundle, manifest), setting.max_confident_wrong)
        except (thresholds.TooFewLabels, thresholds.TargetUnreachable) as error:
            code = "target_unreachable" if isinstance(error, thresholds.TargetUnreachable) else "too_few_labels"
            raise ApiError(422, f"{model}: {error}", param="max_confident_wrong", code=code) from None


async def _commit(
    gateway: GatewayState,
    http: Request,
    dial: DomainThreshold,
    setting: ThresholdSetting | None,
    change: str,
    note: str | None,
) -> Response:
    await edits.commit(gateway, http, dial.name, SettingVersion(dial.edit.version + 1, setting), change, note)
    return _shown(gateway, find(gateway, dial.name), replaced=dial.setting.shown())


def _shown(gateway: GatewayState, dial: DomainThreshold, **more: Json) -> Response:
    response = json_response(threshold_stats.domain(gateway, dial) | more)
    response.headers["etag"] = f'"{dial.edit.version}"'
    return response
