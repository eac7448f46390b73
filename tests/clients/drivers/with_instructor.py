from functools import partial
from typing import Literal

import instructor
import jobs
from openai import OpenAI
from pydantic import BaseModel


class City(BaseModel):
    name: Literal["Lyon", "Oslo"]


def ask(mode, headers, model, **_):
    client = instructor.from_openai(OpenAI(base_url=jobs.BASE_URL, api_key="unused", default_headers=headers), mode)
    messages = [{"role": "user", "content": "Name a city."}]
    city, raw = client.create_with_completion(model=model, messages=messages, response_model=City, max_retries=3)
    return {"text": city.model_dump_json(), "verdict": raw.choices[0].flinch}


AS_ERROR = {"X-Flinch-Refusal": "error"}  # its JSON modes read no `refusal`
jobs.serve(
    tools=partial(ask, instructor.Mode.TOOLS, None),
    json=partial(ask, instructor.Mode.JSON, AS_ERROR),
    json_schema=partial(ask, instructor.Mode.JSON_SCHEMA, AS_ERROR),
)
