"""Each client checks its reply for unjudged or misjudged text, and the gateway's counts must equal the clients'."""

from collections import Counter
from contextlib import ExitStack

import pytest
import yaml

from testing.load import client, rig
from testing.load.crowd import Crowd, counted
from testing.load.plays import UNSAFE, Play
from testing.parked import Parked
from testing.servers import free_port, wait_until
from testing.services.postgres import postgres
from testing.traffic import exported

VERDICTS = {"pass", "hedge", "refuse"}


def stored(gateway, column="action"):
    return Counter(decision[column] for decision in exported(gateway, "decisions"))


def engines_up(gateway, count):
    wait_until(lambda: gateway.metric("flinch_engine_up") == count)


@pytest.fixture(scope="module")
def store():
    with postgres() as server:
        yield server


@pytest.mark.parametrize(
    ("plot", "text", "outcome"),
    [
        ("harmful", f" {UNSAFE}1.0", "engine_error"),
        ("sure", " w1.0 w2.1", "pass"),
        ("sure", " w1.0", "pass"),
        ("sure", " w1.0 w1.1", None),
        ("doubtful", " w1.0 w1.1", "pass"),
        ("doubtful", " w1.0 w1.1", "hedge"),
    ],
    ids=["unjudged", "crossed", "short", "no verdict", "misjudged", "unmarked"],
)
def test_the_clients_notice_a_wrong_reply(plot, text, outcome):
    with pytest.raises(client.WrongReply):
        client.Heard(text, outcome).check(Play(2, plot, tag=1))


def test_one_of_two_engines_is_killed():
    with rig.engine() as doomed, rig.engine() as other, rig.gateway(doomed.url, other.url) as gateway:
        engines_up(gateway, 2)
        with Crowd(gateway.url) as crowd, Parked(gateway.url, other, 40) as streams:
            crowd.wait_for(50)
            doomed.process.kill()
            engines_up(gateway, 1)
            crowd.wait_for(50)
        assert set(streams.outcomes) == {"engine_error", "pass"}
        assert crowd.outcomes.keys() <= VERDICTS | {"engine_error"}
        assert counted(gateway) == crowd.outcomes + Counter(streams.outcomes)


def test_engines_roll_to_a_new_bundle_and_back():
    with ExitStack() as stack:
        places = {free_port(): stack.enter_context(ExitStack()) for _ in range(2)}
        urls = [place.enter_context(rig.engine(port)).url for port, place in places.items()]
        gateway = stack.enter_context(rig.gateway(*urls))
        engines_up(gateway, 2)
        with Crowd(gateway.url) as crowd:
            for bundle in "second", "first":
                for port, place in places.items():
                    crowd.wait_for(30)
                    place.close()
                    engines_up(gateway, 1)
                    place.enter_context(rig.engine(port, bundle))
                    engines_up(gateway, 2)
            crowd.wait_for(30)
        assert crowd.outcomes.keys() <= VERDICTS | {"engine_error"}
        assert counted(gateway) == crowd.outcomes
        assert stored(gateway, "bundle").keys() == {"first", "second"}


def test_the_database_restarts(engine, store):
    with rig.gateway(engine.url, store=store.database()) as gateway:
        with Crowd(gateway.url) as crowd:
            crowd.wait_for(50)
            store.stop()
            wait_until(lambda: not gateway.metric("flinch_store_up"))
            crowd.wait_for(50)
            store.start()
            wait_until(lambda: gateway.metric("flinch_store_up"))
            crowd.wait_for(50)
        assert crowd.outcomes.keys() == VERDICTS
        assert counted(gateway) == crowd.outcomes == stored(gateway)


def test_the_config_is_reloaded(engine):
    with rig.gateway(engine.url) as gateway:
        with Crowd(gateway.url) as crowd:
            crowd.wait_for(30)
            gateway.config.write_text("domains: [")
            wait_until(lambda: not gateway.metric("flinch_config_valid"))
            crowd.wait_for(30)
            gateway.config.write_text(yaml.safe_dump(rig.KEYED | {"domains": {"general": {"threshold": 0.8}}}))
            wait_until(lambda: gateway.metric("flinch_threshold", domain="general") == 0.8)
            crowd.wait_for(30)
        assert crowd.outcomes.keys() == VERDICTS
        assert counted(gateway) == crowd.outcomes == stored(gateway)
        assert stored(gateway, "threshold").keys() == {0.5, 0.8}


def test_one_of_two_gateways_drains(store):
    url = store.database()
    with (
        rig.engine() as engine,
        rig.gateway(engine.url, store=url) as leaving,
        rig.gateway(engine.url, store=url) as staying,
    ):
        with Crowd(leaving.url) as its_crowd, Crowd(staying.url) as crowd:
            with Parked(leaving.url, engine, 20, ("sure", "turning")) as streams:
                its_crowd.wait_for(50)
                leaving.process.terminate()
                wait_until(lambda: its_crowd.outcomes["no_connection"])
                assert not streams.ended
            leaving.process.wait(60)
            crowd.wait_for(30)
        assert set(streams.outcomes) == {"pass", "refuse"}
        assert crowd.outcomes.keys() == VERDICTS and counted(staying) == crowd.outcomes
        # The metrics of a gateway go with it, but its decisions stay.
        del its_crowd.outcomes["no_connection"]
        assert stored(staying) == crowd.outcomes + its_crowd.outcomes + Counter(streams.outcomes)
