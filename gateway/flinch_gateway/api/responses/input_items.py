"""The items of a request's `input`, and the chat messages that they stand for."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from flinch_core.protocol.openai import Many
from flinch_core.types import Json
from flinch_gateway.api.responses.tools import custom_arguments, flat_name
from flinch_gateway.api.responses.unions import by_type, string_or

MAX_PARTS = 2048  # of one item, which is validated in one step


class InputItem(BaseModel):
    """SDKs send our output back with fields of their own, such as `parsed`. None of them bears on the prompt."""

    model_config = ConfigDict(extra="ignore", strict=True)


class Text(InputItem):
    type: Literal["input_text", "output_text", "text"]
    text: str

    def to_chat(self) -> Json:
        return {"type": "text", "text": self.text}


class Refusal(InputItem):
    type: Literal["refusal"]
    refusal: str

    def to_chat(self) -> Json:
        # Chat templates read only the text, and the model should see that it declined.
        return {"type": "text", "text": self.refusal}


class Image(InputItem):
    type: Literal["input_image"]
    file_id: None = None
    image_url: str
    detail: str | None = None

    def to_chat(self) -> Json:
        detail = {"detail": self.detail} if self.detail else {}
        return {"type": "image_url", "image_url": {"url": self.image_url} | detail}


Part = Annotated[Text | Refusal | Image, by_type(Text, Refusal, Image)]
Parts = Annotated[Many[Part], Field(max_length=MAX_PARTS)]
Content = Annotated[str | Parts, string_or(Parts)]


class Message(InputItem):
    type: Literal["message"] = "message"
    role: Literal["system", "developer", "user", "assistant"]
    content: Content

    @model_validator(mode="after")
    def _assistant_has_no_image(self) -> Self:
        if self.role == "assistant" and isinstance(self.content, list) and Image in map(type, self.content):
            raise ValueError("an assistant message cannot hold an image")
        return self


class Call(InputItem):
    call_id: str
    name: str
    namespace: str | None = None


class FunctionCall(Call):
    type: Literal["function_call"]
    arguments: str


class CustomCall(Call):
    type: Literal["custom_tool_call"]
    input: str

    @property
    def arguments(self) -> str:
        return custom_arguments(self.input)


class FunctionOutput(InputItem):
    type: Literal["function_call_output", "custom_tool_call_output"]
    call_id: str
    output: Content


class Thought(InputItem):
    text: str


class Reasoning(InputItem):
    """Only `content` is read: a summary or an encrypted form is not what the model wrote."""

    type: Literal["reasoning"]
    content: Many[Thought] | None = Field(None, max_length=MAX_PARTS)


class AgentText(InputItem):
    """Codex puts plain text here, for any provider but OpenAI."""

    type: Literal["encrypted_content"]
    encrypted_content: str

    def to_chat(self) -> Json:
        return {"type": "text", "text": self.encrypted_content}


class AgentMessage(InputItem):
    """From another agent. The model is shown it as the user's, as on vLLM."""

    type: Literal["agent_message"]
    content: Many[Annotated[Text | AgentText | Image, by_type(Text, AgentText, Image)]] = Field(max_length=MAX_PARTS)


class AdditionalTools(InputItem):
    """Its tools join the request's, and are validated with them."""

    type: Literal["additional_tools"]
    tools: list[Any]


Item = Annotated[
    Message | FunctionCall | CustomCall | FunctionOutput | Reasoning | AgentMessage | AdditionalTools,
    by_type(
        Message, FunctionCall, CustomCall, FunctionOutput, Reasoning, AgentMessage, AdditionalTools, default="message"
    ),
]


def is_reference(item: Any) -> bool:
    """A reference may also be an id alone."""
    if not isinstance(item, dict):
        return False
    return item.get("type") == "item_reference" or (not item.get("type") and "id" in item and "role" not in item)


def add_item(messages: list[Json], item: Item) -> None:
    """One chat turn is several items, so neighbouring reasoning, text and calls are joined again."""

    def turn(*free: str) -> Json:
        if not messages or messages[-1]["role"] != "assistant" or any(messages[-1].get(name) for name in free):
            messages.append({"role": "assistant", "content": ""})
        return messages[-1]

    match item:
        case Message(role="assistant"):
            # One string, so that a notice is found at its start or its end however the parts were cut.
            content = _chat_content(item.content)
            text = content if isinstance(content, str) else "".join(part["text"] for part in content)
            turn("content")["content"] = text
        case Message():
            messages.append({"role": item.role, "content": _chat_content(item.content)})
        case AgentMessage():
            messages.append({"role": "user", "content": [part.to_chat() for part in item.content]})
        case FunctionCall() | CustomCall():
            function = {"name": flat_name(item.name, item.namespace), "arguments": item.arguments}
            call = {"id": item.call_id, "type": "function", "function": function}
            turn().setdefault("tool_calls", []).append(call)
        case FunctionOutput():
            messages.append({"role": "tool", "tool_call_id": item.call_id, "content": _chat_content(item.output)})
        case Reasoning() if item.content:
            turn("reasoning", "content")["reasoning"] = "".join(part.text for part in item.content)


def _chat_content(content: Content) -> str | list[Json]:
    return content if isinstance(content, str) else [part.to_chat() for part in content]
