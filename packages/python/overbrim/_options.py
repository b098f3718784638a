"""The options of `check`, and the command line that they make."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypedDict

Source = str | os.PathLike[str]


class Options(TypedDict, total=False):
    """The keyword arguments of `check`.

    cases:     how many conversations to generate. 200, or none if there are `scenarios`
    seed:      the same seed gives the same conversations
    format:    of the messages. "openai" by default
    carry:     pass what the function last returned and what is new, not the whole history
    scenarios: files, folders, names from the catalogue, or TOML texts to play
    waive:     invariants not to judge, alone or each with its reason
    only:      invariants to judge alone, each as an error
    strict:    fail on warnings too
    floor:     the share of the budget that must be left after a loss. Any breach is an error
    cap:       the tokens above which a new tool result may be shortened
    marker:    a regular expression for the markers that stand for cut text
    without:   scenario keys not to generate
    with_:     scenario keys that are generated only on request
    """

    cases: int
    seed: int
    format: Literal["openai", "anthropic", "langchain", "llamaindex", "ai-sdk"]
    carry: bool
    scenarios: Source | Iterable[Source]
    waive: Iterable[str] | Mapping[str, str]
    only: Iterable[str]
    strict: bool
    floor: float
    cap: int
    marker: str
    without: Iterable[str]
    with_: Iterable[str]


def flags(options: Options) -> list[str]:
    if unknown := options.keys() - Options.__optional_keys__:
        known = ", ".join(Options.__annotations__)
        raise TypeError(f"there is no option {min(unknown)!r}; write one of {known}")
    switches = ["--strict"] if options.get("strict") else []
    return switches + [
        _flag(name, value)
        for name, values in options.items()
        if name not in ("format", "carry", "strict")
        for value in _each(values)
    ]


def _each(values: Any) -> Iterable[Any]:
    if isinstance(values, Mapping):
        return [f"{key}={reason}" for key, reason in values.items()]
    if isinstance(values, Iterable) and not isinstance(values, str):
        return values
    return [] if values is None else [values]


def _flag(name: str, value: Any) -> str:
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    return f"--{name.rstrip('_')}={text}"
