"""For `check(..., format="llamaindex")`. It needs llama-index-core."""

from collections.abc import Callable
from typing import Any

from llama_index.core.llms import (
    LLM,
    ChatMessage,
    CompletionResponse,
    CompletionResponseGen,
    CustomLLM,
    ImageBlock,
    LLMMetadata,
    TextBlock,
)

from ._format import Format, Json
from ._turn import Turn

__all__ = ["llm"]

# LlamaIndex keeps these keys of an OpenAI message in `additional_kwargs`.
_TOOL_KEYS = ("tool_calls", "tool_call_id")


def llm(turn: Turn) -> LLM:
    """The simulated model, which answers anything with a summary of it."""
    return _Model(summarise=turn.summarise)


class _Model(CustomLLM):
    summarise: Callable[[str], str]

    @property
    def metadata(self) -> LLMMetadata:
        return LLMMetadata(model_name="overbrim")

    def complete(self, prompt: str, formatted: bool = False, **kwargs: Any) -> CompletionResponse:
        return CompletionResponse(text=self.summarise(prompt))

    def stream_complete(
        self, prompt: str, formatted: bool = False, **kwargs: Any
    ) -> CompletionResponseGen:
        text = self.summarise(prompt)
        yield CompletionResponse(text=text, delta=text)


def _load(json: Json) -> ChatMessage:
    content = json["content"]
    if isinstance(content, list):
        content = [
            TextBlock(text=part["text"])
            if part["type"] == "text"
            else ImageBlock(url=part["image_url"]["url"])
            for part in content
        ]
    tools = {key: json[key] for key in _TOOL_KEYS if key in json}
    return ChatMessage(content, role=json["role"], additional_kwargs=tools)


def _dump(message: ChatMessage) -> Json:
    extra = message.additional_kwargs
    tools = {key: extra[key] for key in _TOOL_KEYS if key in extra}
    return {"role": message.role.value, "content": list(map(_part, message.blocks)), **tools}


def _part(block: Any) -> Json:
    if isinstance(block, TextBlock):
        return {"type": "text", "text": block.text}
    if isinstance(block, ImageBlock):
        return {"type": "image_url", "image_url": {"url": str(block.url)}}
    return {"type": "text", "text": block.model_dump_json()}


_FORMAT = Format("openai", _load, _dump)
