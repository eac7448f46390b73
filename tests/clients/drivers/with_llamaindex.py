from functools import partial

import jobs
from llama_index.core.llms import ChatMessage
from llama_index.core.prompts import PromptTemplate
from llama_index.core.tools import FunctionTool
from llama_index.llms.openai_like import OpenAILike, OpenAILikeResponses
from pydantic import BaseModel


class City(BaseModel):
    name: str


def ask(api, model, stream, structured, tools):
    # It reads no `refusal`, so where it wants JSON it asks for a refusal as an error.
    headers = {"X-Flinch-Refusal": "error"} if structured else None
    llm = api(model=model, api_base=jobs.BASE_URL, api_key="unused", default_headers=headers, max_retries=0)
    if structured:
        predict = partial(llm.stream_structured_predict if stream else llm.structured_predict, City)
        city = predict(PromptTemplate("Hi"))
        return {"text": (list(city)[-1] if stream else city).model_dump_json()}
    if tools:
        chat = llm.stream_chat_with_tools if stream else llm.chat_with_tools
        reply = chat([FunctionTool.from_defaults(jobs.weather)], "Hi")
    else:
        reply = (llm.stream_chat if stream else llm.chat)([ChatMessage(role="user", content="Hi")])
    replies = list(reply) if stream else [reply]
    raw = replies[-1].raw
    holder = raw.choices[0] if hasattr(raw, "choices") else getattr(raw, "response", raw)
    text = "".join(each.delta or "" for each in replies) if stream else reply.message.content
    return {"text": text, "verdict": holder.flinch}


jobs.serve(
    chat=partial(ask, partial(OpenAILike, is_chat_model=True, is_function_calling_model=True)),
    responses=partial(ask, partial(OpenAILikeResponses, is_function_calling_model=True)),
)
