"""Finds a format by its name. A framework is imported only when it is asked for."""

from importlib import import_module

from ._format import Format

_PLAIN = ("openai", "anthropic", "ai-sdk")
_FRAMEWORKS = ("langchain", "llamaindex", "pydantic-ai", "autogen", "agent-framework", "adk")


def named(name: str) -> Format:
    if name in _PLAIN:
        return Format(name)
    if name in _FRAMEWORKS:
        format: Format = import_module(f".{name.replace('-', '_')}", __package__)._FORMAT
        return format
    raise ValueError(f"there is no format {name!r}; write {', '.join(_PLAIN + _FRAMEWORKS)}")
