from functools import partial, reduce
from operator import add

import jobs
from langchain_openai import ChatOpenAI
from pydantic import BaseModel


class City(BaseModel):
    name: str


def ask(responses, model, stream, structured, tools):
    llm = ChatOpenAI(model=model, base_url=jobs.BASE_URL, api_key="unused", use_responses_api=responses, max_retries=0)
    if structured:
        parser = llm.with_structured_output(City)
        city = list(parser.stream("Hi"))[-1] if stream else parser.invoke("Hi")
        return {"text": city.model_dump_json()}
    llm = llm.bind_tools([jobs.weather]) if tools else llm
    message = reduce(add, llm.stream("Hi")) if stream else llm.invoke("Hi")
    details = message.response_metadata
    ending = details.get("incomplete_details", {}).get("reason", "stop") if responses else details["finish_reason"]
    return {"text": message.text, "ending": ending}


jobs.serve(chat=partial(ask, False), responses=partial(ask, True))
