import asyncio
from functools import partial

import jobs
from agents import Agent, OpenAIChatCompletionsModel, OpenAIResponsesModel, Runner, function_tool
from openai import AsyncOpenAI
from pydantic import BaseModel


class City(BaseModel):
    name: str


async def run(api, model, stream, structured, tools):
    async with AsyncOpenAI(base_url=jobs.BASE_URL, api_key="unused") as client:
        agent = Agent(
            name="Assistant",
            model=api(model, client),
            tools=[function_tool(jobs.weather)] if tools else [],
            output_type=City if structured else None,
        )
        if stream:
            result = Runner.run_streamed(agent, "Hi")
            events = [event.data async for event in result.stream_events() if event.type == "raw_response_event"]
            verdict = getattr(events[-1].response, "flinch", None)
        else:
            result, verdict = await Runner.run(agent, "Hi"), None
    return {"text": result.final_output.model_dump_json() if structured else result.final_output, "verdict": verdict}


def ask(api, **job):
    return asyncio.run(run(api, **job))


jobs.serve(chat=partial(ask, OpenAIChatCompletionsModel), responses=partial(ask, OpenAIResponsesModel))
