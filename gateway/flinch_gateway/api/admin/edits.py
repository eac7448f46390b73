"""Saving an edit of a threshold, unless someone else's has come first."""

import asyncio

from fastapi import Request
from pydantic import Field

from flinch_core.errors import ApiError
from flinch_core.gating.policy import Settings
from flinch_gateway.state import GatewayState
from flinch_gateway.store import threshold_history
from flinch_gateway.store.sync import POLL_SECONDS
from flinch_gateway.thresholds.domains import SettingVersion


class Noted(Settings):
    note: str | None = Field(None, max_length=500, pattern=r"^[^\x00]*$")


def require_unchanged(http: Request, name: str, in_force: SettingVersion) -> None:
    if http.headers.get("if-match", "*").removeprefix("W/").strip('"') not in ("*", str(in_force.version)):
        raise _conflict(http, name)


async def commit(
    gateway: GatewayState, http: Request, name: str, edit: SettingVersion, change: str, note: str | None
) -> None:
    """It is in the store, and in force on every worker, when this returns."""
    if not await gateway.store.database.write(threshold_history.append, name, edit, change, note):
        raise _conflict(http, name)
    await gateway.store.follow_dials()
    if gateway.workers > 1:
        await asyncio.sleep(2 * POLL_SECONDS)  # the operator's next request may reach another worker


def _conflict(http: Request, name: str) -> ApiError:
    message = f"Someone else has changed {name}, so nothing was done. Read it again, and then repeat your edit."
    return ApiError(412 if "if-match" in http.headers else 409, message, code="edit_conflict")
