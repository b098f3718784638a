"""`recall`: which facts survive repeated compaction."""

from __future__ import annotations

import asyncio
import inspect
import warnings
from collections.abc import Awaitable, Callable
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from ._check import ContextWarning
from ._format import Json
from ._options import Options, Source
from ._play import play, wait
from ._session import Session
from ._subject import Manager

if TYPE_CHECKING:
    from typing_extensions import Unpack

Summariser = Callable[..., str | Awaitable[str]]


@dataclass(frozen=True)
class Recall:
    """What `overbrim recall` gives. `print` shows its table."""

    rows: list[dict[str, Any]] = field(repr=False)
    """For each `round` and `kind`, how many facts were `planted` and how many are `visible`."""
    lost: list[dict[str, Any]] = field(repr=False)
    """Each fact that went, with its `cause`, and the `turn` and `request` that lost it."""
    inconclusive: str | None
    """Why the run ended early, and says nothing of the manager."""
    text: str = field(repr=False)

    def __str__(self) -> str:
        return self.text


def recall(
    manager: Manager,
    /,
    *,
    summarise: Summariser | None = None,
    scenario: Source | None = None,
    rounds: int = 5,
    min: float = 0,
    **options: Unpack[Options],
) -> Recall:
    """Plants facts in a conversation, and counts those left after each window's worth of it.

    `summarise(messages)` is your own model: it gets OpenAI messages, and `max_tokens` if it takes
    a second argument. `scenario` is a scenario or a recording. With `min`, it asserts that each
    kind of fact ends on that share. The other options are those of `check` for your own model and
    for formats, with `seed` and `html`.
    """
    __tracebackhide__ = True
    own = {"summarise": bool(summarise), "scenario": scenario, "rounds": rounds, "min": min}
    session = Session(
        "recall", [manager], {**options, **own}, summarise and partial(_ask, summarise)
    )
    play(session)
    if exception := session.subjects[0].exception:
        raise exception
    text, json = session.done["text"], session.done["json"]
    if session.done["is_under"]:
        raise AssertionError(text)
    if json["inconclusive"]:
        warnings.warn(
            f"recall is inconclusive: {json['inconclusive']}", ContextWarning, stacklevel=2
        )
    return Recall(json["rows"], json["lost"], json["inconclusive"], text)


def _ask(model: Summariser, messages: list[Json], max_tokens: int) -> Json:
    takes_limit = len(inspect.signature(model).parameters) > 1
    try:
        text: object = model(messages, max_tokens) if takes_limit else model(messages)
        if inspect.isawaitable(text):
            with closing(asyncio.new_event_loop()) as loop:
                text = wait(loop, text)
    except Exception as error:  # noqa: BLE001 - any failure of the model makes the run inconclusive
        return {"error": f"{type(error).__name__}: {error}"}
    return {"text": text} if isinstance(text, str) else {"error": f"it returned {text!r:.80}"}
