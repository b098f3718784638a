"""The parts of the `ai-sdk` format, from which several frameworks' classes are made."""

import json
from typing import Any

from ._format import Json


def text(words: str) -> Json:
    return {"type": "text", "text": words}


def image(url: str) -> Json:
    return {"type": "image", "image": url}


def reasoning(words: str) -> Json:
    return {"type": "reasoning", "text": words}


def call(id: str, name: str, arguments: Any) -> Json:
    parsed = json.loads(arguments) if isinstance(arguments, str) else arguments
    return {"type": "tool-call", "toolCallId": id, "toolName": name, "input": parsed or {}}


def result(id: str, parts: list[Json]) -> Json:
    return {"type": "tool-result", "toolCallId": id, "output": {"value": parts}}


def signature_of(part: Json) -> str:
    return str(part["providerOptions"]["anthropic"]["signature"])


def url_of(part: Json) -> str:
    """Of an image, in a prompt or in a result."""
    return str(part.get("image") or f"data:{part['mediaType']};base64,{part['data']}")
