"""For `check(..., format="agent-framework")`. It needs Microsoft's agent-framework-core."""

from agent_framework import Content, Message

from . import _ai_sdk as sdk
from ._format import Format, Json, parts_of


def _load(json: Json) -> Message:
    return Message(json["role"], list(map(_load_part, parts_of(json["content"]))))


def _load_part(part: Json) -> Content:
    match part["type"]:
        case "text":
            return Content.from_text(part["text"])
        case "reasoning":
            signature = sdk.signature_of(part)
            return Content.from_text_reasoning(text=part["text"], protected_data=signature)
        case "tool-call":
            id, name = part["toolCallId"], part["toolName"]
            return Content.from_function_call(id, name, arguments=part["input"])
        case "tool-result":
            items = list(map(_load_part, parts_of(part["output"]["value"])))
            return Content.from_function_result(part["toolCallId"], result=items)
        case _:
            return Content.from_uri(sdk.url_of(part), media_type=part["mediaType"])


def _dump(message: Message) -> Json:
    return {"role": message.role, "content": list(map(_dump_part, message.contents))}


def _dump_part(part: Content) -> Json:
    match part.type:
        case "text":
            return sdk.text(part.text or "")
        case "text_reasoning":
            return sdk.reasoning(part.text or "")
        case "function_call":
            return sdk.call(part.call_id or "", part.name or "", part.arguments)
        case "function_result":
            items = part.items or [Content.from_text(str(part.result))]
            return sdk.result(part.call_id or "", list(map(_dump_part, items)))
        case _:
            return sdk.image(part.uri) if part.uri else sdk.text(str(part.to_dict()))


def _reset(message: Message) -> None:
    """Compaction marks what it leaves out in place."""
    message.additional_properties.clear()


_FORMAT = Format("ai-sdk", _load, _dump, reset=_reset)
