"""The options of `check`, and how they go to the command."""

import os
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any, Literal, TypedDict

Source = str | os.PathLike[str]


class Options(TypedDict, total=False):
    """The keyword arguments of `check`.

    cases:      how many conversations to generate. 200, or none if there are `scenarios`
    seed:       the same seed gives the same conversations
    time:       stop searching after this long: seconds, or a text such as "2m"
    scenarios:  files, folders, names from the catalogue, TOML texts or recordings to play
    database:   where failures are remembered. ".overbrim" by default, or None
    html:       write the page to this file

    window:     of your model. Conversations are scaled to fill it
    max_output: the output that you ask your model for
    tokenizer:  "o200k", "cl100k", "r50k", or the path of a Hugging Face tokenizer.json
    system:     your system text, or a `Path` to it
    tools:      your tool definitions, or a `Path` to them. Calls use their names
    keeps:      texts that every request must hold, such as a project's rules

    format:     of the messages. "openai" by default
    carry:      pass what the function last returned and what is new, not the whole history
    checkpoint: when the history goes back, `turn.state` and what is carried go back with it

    waive:      invariants not to judge, alone or each with its reason
    only:       invariants to judge alone, each as an error
    strict:     fail on warnings too
    floor:      the share of the budget that must be left after a loss. Any breach is an error
    cap:        the tokens above which a new tool result may be shortened
    marker:     a regular expression for the markers that stand for cut text
    without:    scenario keys not to generate
    with_:      scenario keys that are generated only on request
    """

    cases: int
    seed: int
    time: float | str | timedelta
    scenarios: Source | Iterable[Source]
    database: Source | None
    html: Source
    window: int
    max_output: int
    tokenizer: Source
    system: Source
    tools: Source | Iterable[Mapping[str, Any]]
    keeps: Iterable[str]
    format: Literal[
        "openai",
        "anthropic",
        "ai-sdk",
        "langchain",
        "llamaindex",
        "pydantic-ai",
        "autogen",
        "agent-framework",
        "adk",
    ]
    carry: bool
    checkpoint: bool
    waive: Iterable[str] | Mapping[str, str]
    only: Iterable[str]
    strict: bool
    floor: float
    cap: int
    marker: str
    without: Iterable[str]
    with_: Iterable[str]


def for_the_command(options: Mapping[str, Any]) -> dict[str, Any]:
    """As JSON, and without those that the package acts on itself."""
    return {
        "system_text" if name == "system" and isinstance(value, str) else name: _json(value)
        for name, value in options.items()
        if name not in ("format", "carry", "checkpoint")
    }


def _json(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, Mapping):
        return {key: _json(item) for key, item in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(map(_json, value))
    return value
