"""The command speaks a few formats as JSON. A framework's own classes are made from one of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]


def _as_json(message: Any) -> Json:
    if not isinstance(message, dict):
        raise TypeError("it is not a dict")
    return message


@dataclass(frozen=True)
class Format:
    name: str
    """In the subject protocol."""
    load: Callable[[Json], Any] = _as_json
    dump: Callable[[Any], Json | list[Json]] = _as_json
    """One of a framework's messages may hold several of the protocol's."""
    lacks: tuple[str, ...] = ()
    """The scenario keys that its classes have no place for."""
    reset: Callable[[Any], None] = lambda message: None
    """Takes off a message whatever a manager may have put on it that `dump` does not show."""


def parts_of(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content
