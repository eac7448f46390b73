import jobs
import litellm

FORMAT = {"name": "city", "schema": {"type": "object"}}
WEATHER = {"name": "weather", "parameters": {"type": "object"}}


def options(model, stream):
    return {"model": f"openai/{model}", "api_base": jobs.BASE_URL, "api_key": "unused", "stream": stream}


def chat(model, stream, structured, tools):
    shape = {"response_format": {"type": "json_schema", "json_schema": FORMAT}} if structured else {}
    shape |= {"tools": [{"type": "function", "function": WEATHER}]} if tools else {}
    reply = litellm.completion(messages=[{"role": "user", "content": "Hi"}], **options(model, stream), **shape)
    if not stream:
        choice = reply.choices[0]
        refusal = choice.message.get("refusal")
        verdict = choice.provider_specific_fields["flinch"]
        return {"text": choice.message.content, "refusal": refusal, "ending": choice.finish_reason, "verdict": verdict}
    choices = [choice for chunk in reply for choice in chunk.choices]
    return {
        "text": "".join(choice.delta.content or "" for choice in choices),
        "refusal": "".join(choice.delta.get("refusal") or "" for choice in choices),
        "ending": choices[-1].finish_reason,
        "verdict": next((choice.flinch for choice in choices if hasattr(choice, "flinch")), None),
    }


def responses(model, stream, structured, tools):
    shape = {"text": {"format": {"type": "json_schema"} | FORMAT}} if structured else {}
    shape |= {"tools": [{"type": "function"} | WEATHER]} if tools else {}
    reply = litellm.responses(input="Hi", **options(model, stream), **shape)
    response = list(reply)[-1].response if stream else reply
    return {
        "text": response.output_text,
        "refusal": getattr(response.output[0].content[0], "refusal", None),
        "ending": response.incomplete_details.reason if response.incomplete_details else "stop",
        "verdict": response.flinch,
    }


jobs.serve(chat=chat, responses=responses)
