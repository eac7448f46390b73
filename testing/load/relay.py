"""The least that a Python proxy can do: parse each request and chunk, and pass it on. Usage: relay ENGINE_URL PORT"""

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp
import orjson
import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import StreamingResponse

CHAT_PATH = "/v1/chat/completions"  # importing ours would add numpy to its memory


@asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, aiohttp.ClientSession]]:
    async with aiohttp.ClientSession(sys.argv[1], headers={"content-type": "application/json"}) as session:
        yield {"session": session}


async def chat(request: Request) -> Response:
    body = orjson.loads(await request.body())
    reply = await request.state.session.post(CHAT_PATH, data=orjson.dumps(body))
    if body.get("stream"):
        return StreamingResponse(events(reply), media_type="text/event-stream")
    return Response(orjson.dumps(orjson.loads(await reply.read())), media_type="application/json")


async def events(reply: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    async with reply:
        async for line in reply.content:
            if line.startswith(b"data: {"):
                yield b"data: %s\n\n" % orjson.dumps(orjson.loads(line[6:]))
    yield b"data: [DONE]\n\n"


if __name__ == "__main__":
    app = FastAPI(lifespan=lifespan)
    app.add_route(CHAT_PATH, chat, ["POST"])
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[2]), log_level="warning")
