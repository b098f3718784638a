"""For `check(..., format="pydantic-ai")`. It needs pydantic-ai-slim."""

from typing import Any

from pydantic_ai import messages as ai
from pydantic_ai.models import Model
from pydantic_ai.models.function import AgentInfo, FunctionModel

from . import _ai_sdk as sdk
from ._format import Format, Json, parts_of
from ._turn import Turn

__all__ = ["model"]


def model(turn: Turn) -> Model:
    """The simulated model, which answers anything with a summary of it."""

    async def answer(messages: list[ai.ModelMessage], info: AgentInfo) -> ai.ModelResponse:
        rules = [ai.SystemPromptPart(info.instructions)] if info.instructions else []
        most = (info.model_settings or {}).get("max_tokens")
        return ai.ModelResponse(
            [ai.TextPart(turn.summarise([ai.ModelRequest(rules), *messages], most))]
        )

    return FunctionModel(answer)


def _load(json: Json) -> ai.ModelMessage:
    content = json["content"]
    match json["role"]:
        case "system":
            return ai.ModelRequest([ai.SystemPromptPart(content)])
        case "user":
            return ai.ModelRequest([ai.UserPromptPart(_load_content(content))])
        case "tool":
            return ai.ModelRequest([_load_result(part) for part in content])
        case _:
            return ai.ModelResponse([_load_reply(part) for part in parts_of(content)])


def _load_content(content: str | list[Json]) -> Any:
    if isinstance(content, str):
        return content
    return [
        part["text"] if part["type"] == "text" else ai.BinaryContent.from_data_uri(sdk.url_of(part))
        for part in content
    ]


def _load_result(part: Json) -> ai.ToolReturnPart:
    value = part["output"]["value"]
    # A list of texts would be sent as JSON.
    if isinstance(value, list) and all(item["type"] == "text" for item in value):
        value = "".join(item["text"] for item in value)
    return ai.ToolReturnPart(part["toolName"], _load_content(value), part["toolCallId"])


def _load_reply(part: Json) -> ai.ModelResponsePart:
    match part["type"]:
        case "reasoning":
            return ai.ThinkingPart(part["text"], signature=sdk.signature_of(part))
        case "tool-call":
            return ai.ToolCallPart(part["toolName"], part["input"], part["toolCallId"])
        case _:
            return ai.TextPart(part["text"])


def _dump(message: ai.ModelMessage) -> Json | list[Json]:
    if isinstance(message, ai.ModelResponse):
        # As pydantic-ai's own models do, this leaves out an empty reply.
        parts = [_dump_reply(part) for part in message.parts if part != ai.TextPart("")]
        return [{"role": "assistant", "content": parts}] if parts else []
    return list(map(_dump_request, message.parts))


def _dump_request(part: Any) -> Json:
    if isinstance(part, ai.SystemPromptPart):
        return {"role": "system", "content": part.content}
    if isinstance(part, ai.ToolReturnPart):
        items = part.content_items(mode="str")
        return {"role": "tool", "content": [sdk.result(part.tool_call_id, _dump_content(items))]}
    return {"role": "user", "content": _dump_content(part.content)}


def _dump_content(content: Any) -> list[Json]:
    return [
        sdk.image(item.data_uri) if isinstance(item, ai.BinaryContent) else sdk.text(str(item))
        for item in ([content] if isinstance(content, str) else content)
    ]


def _dump_reply(part: Any) -> Json:
    if isinstance(part, ai.ThinkingPart):
        return sdk.reasoning(part.content)
    if isinstance(part, ai.ToolCallPart):
        return sdk.call(part.tool_call_id, part.tool_name, part.args)
    return sdk.text(str(part.content))


_FORMAT = Format("ai-sdk", _load, _dump)
