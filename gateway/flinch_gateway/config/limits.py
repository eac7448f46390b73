"""The `limits:` section of the config file."""

from pydantic import PositiveFloat, PositiveInt

from flinch_core.gating.policy import Settings
from flinch_core.protocol.http import MAX_BODY_BYTES


class Limits(Settings):
    body_bytes: PositiveInt = MAX_BODY_BYTES
    held_bytes: PositiveInt = 64 * 2**20
    running_requests: PositiveInt = 2048  # in one worker
    running_bytes: PositiveInt = 256 * 2**20  # of their bodies and held replies
    request_seconds: PositiveFloat = 1800
    silence_seconds: PositiveFloat = 300
    health_seconds: PositiveFloat = 30
    idle_seconds: PositiveInt = 75  # longer than a load balancer's usual 60, so that it closes first
    drain_seconds: PositiveInt = 30
