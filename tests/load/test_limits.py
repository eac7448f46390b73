"""Many requests at once, and more than may be taken."""

import resource
from collections import Counter
from contextlib import ExitStack, contextmanager

import pytest

from flinch_core.protocol.contract import CHAT_PATH
from flinch_gateway.config.limits import Limits
from loadtests import soak
from testing.load import rig
from testing.load.crowd import counted
from testing.load.plays import Play
from testing.load.rig import HEADERS
from testing.parked import Parked
from testing.servers import wait_until
from tests.gateway.server.test_workers import connect


def post(gateway, body=None):
    return gateway.http.post(CHAT_PATH, content=body or Play(8).request(False), headers=HEADERS)


@contextmanager
def open_files(most):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def test_by_default_one_worker_holds_thousands_of_streams_uncrossed_and_refuses_the_rest():
    most = Limits().running_requests
    with ExitStack() as stack:
        stack.enter_context(open_files(8192))
        engine = stack.enter_context(rig.engine())
        with open_files(1024):  # what a shell usually gives
            gateway = stack.enter_context(rig.gateway(engine.url, config={}))
        with Parked(gateway.url, engine, most + 50, ("sure", "doubtful", "turning")) as streams:
            # The refusals have come while every stream that was let in is still open, so none waited for a place.
            assert len(streams.open) == most >= 1000 and list(streams.ended.values()) == ["overloaded"] * 50
            refused = post(gateway)
            assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
            assert gateway.answers("/healthz") and gateway.answers("/readyz")
        assert set(streams.outcomes) == {"pass", "hedge", "refuse", "overloaded"}
        assert counted(gateway) == Counter([*streams.outcomes, "overloaded"])
        assert post(gateway).status_code == 200


def test_large_bodies_cannot_pile_up(engine):
    def large(parked):
        return Play(20, parked=parked).request(True, [{"role": "user", "content": "x" * 600_000}])

    with rig.gateway(engine.url, config={"limits": {"body_bytes": 10**6, "running_bytes": 10**6}}) as gateway:
        with gateway.http.stream("POST", CHAT_PATH, content=large(parked=True), headers=HEADERS):
            assert post(gateway, large(parked=False)).json()["error"]["code"] == "overloaded"
            assert post(gateway).status_code == 200
        wait_until(lambda: post(gateway, large(parked=False)).status_code == 200)


def test_clients_that_stall_lose_their_connections(engine):
    with rig.gateway(engine.url, config={"limits": {"request_seconds": 1, "idle_seconds": 1}}) as gateway:
        process = gateway.target.process
        bodies = None, soak.LARGE.request(stream=False), soak.LARGE._replace(tokens=2000).request(stream=True)
        with ExitStack() as stack:
            ports = {stack.enter_context(soak.stall(gateway.url, body)).getsockname() for body in bodies}
            wait_until(lambda: counted(gateway).total() == 2)
            wait_until(lambda: not any(held.raddr in ports for held in process.net_connections()), 60)


@pytest.fixture(scope="module")
def two_workers(engine):
    key = {"sha256": rig.KEYED["keys"]["load"]["sha256"], "max_concurrent": 2}
    keys = {"load": key, "slow": {"env": "SLOW_KEY", "requests_per_minute": 1}}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SLOW_KEY", "slow-0123456789abcdef")
        with rig.gateway(engine.url, config={"keys": keys}, workers=2) as gateway:
            yield gateway


def status(connection, play, **headers):
    connection.request("POST", CHAT_PATH, play.request(stream=play.parked), HEADERS | headers)
    return connection.getresponse().status


def test_a_keys_rate_is_shared_by_the_workers(two_workers):
    gateway, slow = two_workers, {"authorization": "Bearer slow-0123456789abcdef"}
    with connect(gateway, *wait_until(gateway.children)) as one, connect(gateway, gateway.target.process) as other:
        assert [status(connection, Play(8), **slow) for connection in (one, other)] == [200, 429]


def test_a_keys_places_are_shared_by_the_workers_and_come_back_from_one_that_dies(two_workers):
    gateway, parked = two_workers, Play(20, parked=True)
    first, (second,) = gateway.target.process, wait_until(gateway.children)
    with connect(gateway, first) as one, connect(gateway, second) as other:
        assert status(one, parked) == status(other, parked) == 200
        for worker in first, second:
            with connect(gateway, worker) as connection:
                assert status(connection, Play(8)) == 429
        second.kill()
        wait_until(lambda: post(gateway).status_code == 200, 120)
