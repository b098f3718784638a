"""For `check(..., format="autogen")`. It needs autogen-core."""

from json import dumps

from autogen_core import FunctionCall
from autogen_core.models import (
    AssistantMessage,
    FunctionExecutionResult,
    FunctionExecutionResultMessage,
    LLMMessage,
    SystemMessage,
    UserMessage,
)

from . import _ai_sdk as sdk
from ._format import Format, Json, parts_of


def _load(json: Json) -> LLMMessage:
    content = json["content"]
    match json["role"]:
        case "system":
            return SystemMessage(content=content)
        case "user":
            return UserMessage(content=_text_of(content), source="user")
        case "tool":
            return FunctionExecutionResultMessage(content=list(map(_load_result, content)))
    calls = [
        FunctionCall(part["toolCallId"], dumps(part["input"], ensure_ascii=False), part["toolName"])
        for part in parts_of(content)
        if part["type"] == "tool-call"
    ]
    said = _text_of(content)
    thought = (said or None) if calls else None
    return AssistantMessage(content=calls or said, thought=thought, source="assistant")


def _load_result(part: Json) -> FunctionExecutionResult:
    content = _text_of(part["output"]["value"])
    return FunctionExecutionResult(
        content=content, name=part["toolName"], call_id=part["toolCallId"]
    )


def _text_of(content: str | list[Json]) -> str:
    return "".join(part["text"] for part in parts_of(content) if part["type"] == "text")


def _dump(message: LLMMessage) -> Json:
    if isinstance(message, FunctionExecutionResultMessage):
        results = [sdk.result(it.call_id, [sdk.text(it.content)]) for it in message.content]
        return {"role": "tool", "content": results}
    if isinstance(message, AssistantMessage) and not isinstance(message.content, str):
        said = [sdk.text(message.thought)] if message.thought else []
        calls = [sdk.call(it.id, it.name, it.arguments) for it in message.content]
        return {"role": "assistant", "content": said + calls}
    role = {"SystemMessage": "system", "UserMessage": "user", "AssistantMessage": "assistant"}
    texts = [message.content] if isinstance(message.content, str) else message.content
    return {"role": role[message.type], "content": "".join(map(str, texts))}


# Its images need pixels, and its `thought` is what the model says beside its calls.
_FORMAT = Format("ai-sdk", _load, _dump, lacks=("images", "reasoning"))
