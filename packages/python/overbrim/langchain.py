"""For `check(..., format="langchain")`. It needs langchain-core."""

from collections.abc import Callable, Sequence
from typing import Any

from langchain_core import exceptions
from langchain_core.language_models import BaseChatModel, SimpleChatModel
from langchain_core.messages import BaseMessage, convert_to_messages

from ._format import Format, Json
from ._turn import ProviderError, Turn

__all__ = ["chat_model"]

_ROLES = {"human": "user", "ai": "assistant"}


def chat_model(turn: Turn) -> BaseChatModel:
    """The simulated model, which answers anything with a summary of it."""
    return _Model(summarise=turn.summarise)


# LangChain's own classes tell its retries to leave these alone. Older releases lack them.
class _Rejected(ProviderError, getattr(exceptions, "ModelError", Exception)):  # type: ignore[misc]
    pass


class _Overflow(ProviderError, getattr(exceptions, "ContextOverflowError", Exception)):  # type: ignore[misc]
    pass


class _Model(SimpleChatModel):
    summarise: Callable[[Sequence[Any]], str]

    @property
    def _llm_type(self) -> str:
        return "overbrim"

    def _call(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> str:
        try:
            return self.summarise(messages)
        except ProviderError as error:
            kind = _Overflow if error.overflowed else _Rejected
            raise kind(error.status, error.body, error.overflowed) from None


def _load(json: Json) -> BaseMessage:
    # A key that the class lacks would end up in `additional_kwargs`.
    return convert_to_messages([{k: v for k, v in json.items() if v is not None}])[0]


def _dump(message: Any) -> Json:
    fields = vars(
        message if isinstance(message, BaseMessage) else convert_to_messages([message])[0]
    )
    return {
        "role": fields.get("role") or _ROLES.get(fields["type"], fields["type"]),
        "id": fields["id"],
        "content": fields["content"],
        "tool_calls": fields.get("tool_calls"),
        "tool_call_id": fields.get("tool_call_id"),
        "name": fields["name"],
    }


_FORMAT = Format("langchain", _load, _dump)
