"""`compare`: what a change to a context manager loses, and what it costs."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ._options import Options
from ._play import play
from ._session import Session
from ._subject import Manager

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True)
class Comparison:
    """What `overbrim diff --subjects` gives. `print` shows its text."""

    broken: int
    """In how many runs the new manager breaks something that the old one does not."""
    text: str = field(repr=False)
    markdown: str = field(repr=False)
    """For a pull request."""
    json: dict[str, Any] = field(repr=False)

    def __str__(self) -> str:
        return self.text


def compare(old: Manager, new: Manager, /, **options: Unpack[Options]) -> Comparison:
    """Plays the same conversations through both: `scenarios` or the catalogue, and any `cases`.

    It takes the options of `check`, but for `time` and `database`, and asserts nothing.
    """
    session = Session("compare", [old, new], {**options})
    play(session)
    done = session.done
    return Comparison(done["json"]["broken"], done["text"], done["markdown"], done["json"])
