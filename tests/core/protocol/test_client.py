import asyncio
import json

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from hypothesis import given
from hypothesis import strategies as st

from flinch_core.errors import ApiError
from flinch_core.protocol.client import EngineAuthError, EngineClient, EngineDown, EventDecoder


@given(
    st.lists(st.text("a é\u2028\u0085\r\n😀"), max_size=5),
    st.sets(st.integers(0, 200)),
    st.sampled_from(["\n", "\r\n"]),
)
def test_events_survive_any_cut_and_any_text(texts, cuts, newline):
    frames = [f": ping{newline}data: {json.dumps(text, ensure_ascii=False)}{newline * 2}" for text in texts]
    wire, edges, decoder = "".join(frames).encode(), sorted(cuts), EventDecoder()
    pieces = [wire[start:end] for start, end in zip([0, *edges], [*edges, None], strict=True)]
    assert [json.loads(event) for piece in pieces for event in decoder.feed(piece)] == texts


@pytest.mark.parametrize(("status", "kind"), [(401, EngineAuthError), (429, ApiError), (503, EngineDown)])
def test_a_failure_has_a_type_and_the_engines_status(status, kind):
    async def fail(_):
        return web.Response(status=status)

    async def ask():
        async with RawTestServer(fail) as server, EngineClient(str(server.make_url(""))) as client:
            await client.complete({})

    with pytest.raises(kind) as failure:
        asyncio.run(ask())
    assert (type(failure.value), failure.value.status) == (kind, status)
