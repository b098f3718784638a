"""For `check(..., format="adk")`: the contents of Google's ADK. It needs google-genai.

As in an `LlmRequest`, the system text is not among them. It is `turn.system`.
"""

from base64 import b64decode, b64encode
from json import dumps

from google.genai import types

from ._format import Format, Json, parts_of

# A result has the name of its call, which the command gives only with the call.
_tool_names: dict[str, str] = {}


def _load(json: Json) -> types.Content:
    role = "model" if json["role"] == "assistant" else "user"
    return types.Content(role=role, parts=list(map(_load_part, parts_of(json["content"]))))


def _load_part(part: Json) -> types.Part:
    match part["type"]:
        case "text":
            return types.Part(text=part["text"])
        case "thinking":
            signature = part["signature"].encode()
            return types.Part(text=part["thinking"], thought=True, thought_signature=signature)
        case "tool_use":
            _tool_names[part["id"]] = part["name"]
            call = types.FunctionCall(id=part["id"], name=part["name"], args=part["input"])
            return types.Part(function_call=call)
        case "tool_result":
            id = part["tool_use_id"]
            text = "".join(it.get("text", "") for it in parts_of(part["content"]))
            result = types.FunctionResponse(id=id, name=_tool_names[id], response={"result": text})
            return types.Part(function_response=result)
        case _:
            source = part["source"]
            data = b64decode(source["data"])
            return types.Part.from_bytes(data=data, mime_type=source["media_type"])


def _dump(content: types.Content) -> Json:
    role = "assistant" if content.role == "model" else content.role
    return {"role": role, "content": list(map(_dump_part, content.parts or []))}


def _dump_part(part: types.Part) -> Json:
    if call := part.function_call:
        return {"type": "tool_use", "id": call.id, "name": call.name, "input": call.args or {}}
    if result := part.function_response:
        fields = result.response or {}
        is_text = list(fields) == ["result"] and isinstance(fields["result"], str)
        text = fields["result"] if is_text else dumps(fields, ensure_ascii=False)
        return {"type": "tool_result", "tool_use_id": result.id, "content": text}
    if blob := part.inline_data:
        data = b64encode(blob.data or b"").decode()
        return {"type": "image", "source": {"media_type": blob.mime_type, "data": data}}
    if part.thought:
        return {"type": "thinking", "thinking": part.text}
    return {"type": "text", "text": part.text or ""}


_FORMAT = Format("anthropic", _load, _dump, lacks=("tool_images",))
