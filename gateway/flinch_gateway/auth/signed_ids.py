"""Signed completion ids. Any replica can tell from one whose it is, before its decision has reached the store."""

import hmac
import os
import re
import struct
import time

from sqlalchemy import Connection

from flinch_core.errors import ApiError
from flinch_gateway.store import retention, secrets

_BODY = struct.Struct(">I8sH")  # the time, a random part, and the number of choices
_ID = re.compile(r"((?:chat)?cmpl-([0-9a-f]{28}))([0-9a-f]{20})")


class Ids:
    """Until the store answers it signs with a secret of its own, which then joins those that the replicas accept."""

    def __init__(self) -> None:
        self._secret = self._own = os.urandom(32)
        self._used = False

    def mint(self, prefix: str, key: str | None, choices: int) -> str:
        self._used = True
        body = f"{prefix}-{_BODY.pack(int(time.time()), os.urandom(8), choices).hex()}"
        return body + _sign(self._secret, body, key)

    def share(self, connection: Connection) -> None:
        stored = secrets.listed(connection)
        self._secret = stored[0] if stored else self._own
        if self._used or not stored:
            secrets.add(connection, self._own)


def check(connection: Connection, id: str, index: int, key: str | None) -> None:
    """Another key's id looks the same as a forged one."""
    found = _ID.fullmatch(id)
    stored = secrets.listed(connection)
    if not found or not any(hmac.compare_digest(found[3], _sign(secret, found[1], key)) for secret in stored):
        raise ApiError(404, "id: this is not the id of a completion given to this key.", param="id", code="not_found")
    minted, _, choices = _BODY.unpack(bytes.fromhex(found[2]))
    if index >= choices:
        raise ApiError(400, f"index: this completion's choices run from 0 to {choices - 1}.", param="index")
    if retention.periods(connection).rows.has_expired(minted):
        raise ApiError(410, "id: this completion is older than the store's retention.", param="id", code="expired")


def _sign(secret: bytes, body: str, key: str | None) -> str:
    return hmac.digest(secret, f"{body} {key!r}".encode(), "sha256")[:10].hex()
