"""`check`, and what it makes of the command's report."""

from __future__ import annotations

import os
import reprlib
import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ._options import Options
from ._play import aplay, play
from ._session import Session
from ._subject import Manager

if TYPE_CHECKING:
    from typing_extensions import Unpack

# The other options are needed to play a saved failure as it was found.
_ONLY_FOR_SEARCH = ("cases", "seed", "scenarios", "time", "database", "html")


@dataclass(frozen=True)
class Result:
    """How much a check that passed has played."""

    cases: int
    turns: int
    warnings: tuple[str, ...] = ()
    """Waste, and matters of taste, each with its smallest conversation."""
    inconclusive: int = 0
    """How many of the cases show nothing, because they never came near the window."""


class ContextWarning(UserWarning):
    """An invariant gave a warning, or there is something else to know about a check."""


def check(manager: Manager, /, **options: Unpack[Options]) -> Result:
    """Plays simulated conversations through `manager`, and asserts that no invariant breaks.

    Before each request to the provider, `manager(messages, budget)` is given the history and
    the tokens that it may take, and returns the messages to send. It may be async, and may
    take a `Turn` as its third argument. `Options` lists the keyword arguments.

    The `AssertionError` names every invariant that broke, each with its smallest scenario.
    """
    __tracebackhide__ = True
    session = Session("check", [manager], {**options, "test": _test_of(manager)})
    play(session)
    return _verdict(session, options)


async def acheck(manager: Manager, /, **options: Unpack[Options]) -> Result:
    """As `check`, for an async test whose fixtures belong to its event loop."""
    __tracebackhide__ = True
    session = Session("check", [manager], {**options, "test": _test_of(manager)})
    await aplay(session)
    return _verdict(session, options)


def _test_of(manager: Manager) -> str:
    """What its failures are remembered under."""
    test = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0]
    return f"{test or manager.__module__} {getattr(manager, '__qualname__', '')}"


def _verdict(session: Session, options: Options) -> Result:
    __tracebackhide__ = True
    done, subject = session.done, session.subjects[0]
    for warning in done["warnings"] + done["notes"]:
        warnings.warn(f"\n{warning}", ContextWarning, stacklevel=3)
    if done["report"]:
        brief = reprlib.Repr()
        brief.maxstring = brief.maxother = 80
        same = [f"{k}={brief.repr(v)}, " for k, v in options.items() if k not in _ONLY_FOR_SEARCH]
        # One that only shrinking met is the cause of nothing in the report.
        is_reported = "the subject failed: " in done["report"]
        raise AssertionError(
            f"{done['report']}\n# To keep one as a regression test, save its TOML and add:\n"
            f'#   overbrim.check({subject.name}, {"".join(same)}scenarios=["FILE.toml"])'
        ) from (subject.exception if is_reported else None)
    # A waiver may have excused it, but an exception is never a pass.
    if subject.exception:
        raise subject.exception
    return Result(done["cases"], done["turns"], tuple(done["warnings"]), done["inconclusive"])
