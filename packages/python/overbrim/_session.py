"""Runs `overbrim check`, and plays the subject's side of its protocol."""

import inspect
import json
import subprocess
import threading
import traceback
import warnings
from bdb import BdbQuit
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from . import _formats
from ._binary import binary
from ._formats import Json
from ._history import History
from ._options import Options, flags
from ._turn import CannotFit, ProviderError, Turn

BAD_USAGE = 2


@dataclass(frozen=True)
class Result:
    """How much a check that passed has played."""

    cases: int
    turns: int
    warnings: tuple[str, ...] = ()
    """Waste, and matters of taste, each with its smallest conversation."""


class ContextWarning(UserWarning):
    """An invariant gave a warning. With `strict=True` it fails the check."""


class _TurnEnded(BaseException):
    """The host went on to something else while the manager waited for a summary."""


class Session:
    def __init__(self, manager: Callable[..., Any], options: Options) -> None:
        self._name = getattr(manager, "__name__", "manager").replace("<lambda>", "manager")
        self._takes_turn = _takes_turn(manager)
        self._options = options
        self._format = _formats.named(options.get("format", "openai"))
        self._history = History(self._format)
        self._state: dict[str, Any] = {}
        self._system: str | None = None
        self._exception: Exception | None = None
        self._summary_lock = threading.Lock()
        self._owes_reply = False
        self._request: Json = {}
        pipe = subprocess.PIPE
        # In a session of its own, so that Ctrl-C in a debugger does not end it.
        self._process = subprocess.Popen(
            [binary(), "check", *flags(options)],
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            start_new_session=True,
        )

    def close(self) -> None:
        with suppress(BrokenPipeError), self._process:
            self._process.kill()

    def calls(self) -> Iterator[tuple[Any, ...]]:
        """The arguments of each call of the manager, which `send` answers."""
        self._read()
        while self._request["op"] != "done":
            if self._request["op"] == "hello":
                format = self._format.name
                self._exchange(name=self._name, message_format=format, features=["memory"])
            else:
                yield self._begin(self._request)

    def send(self, messages: object) -> None:
        if not isinstance(messages, (list, tuple)):
            raise TypeError(f"{self._name} returned {messages!r:.80}, not a list of messages")
        self._reply(messages=self._history.encode(messages))
        self._history.carried = list(messages)

    @contextmanager
    def catching(self) -> Iterator[None]:
        """Tells the host what the manager raised, so that the case can be shrunk."""
        try:
            yield
        except _TurnEnded:
            pass
        except CannotFit as error:
            self._reply(cannot_fit=str(error))
        except ProviderError as error:
            self._reply(refuse=str(error))
        except Exception as error:
            if isinstance(error, BdbQuit) or self._process.returncode is not None:
                raise
            self._exception = error
            frame = traceback.extract_tb(error.__traceback__)[-1]
            place = f"{frame.filename}:{frame.lineno} in {frame.name}"
            self._reply(error=f"{type(error).__name__}: {error}\n  at {place}")

    def verdict(self) -> Result:
        __tracebackhide__ = True
        for warning in self._request["warnings"]:
            warnings.warn(f"\n{warning}", ContextWarning, stacklevel=3)
        if report := self._request["report"]:
            options = self._options.items()
            same = [f"{k}={v!r}, " for k, v in options if k not in ("cases", "seed", "scenarios")]
            raise AssertionError(
                f"{report}\n# To keep one as a regression test, save its TOML and add:\n"
                f'#   overbrim.check({self._name}, {"".join(same)}scenarios=["FILE.toml"])'
            ) from self._exception
        # A waiver may have excused it, but an exception is never a pass.
        if self._exception:
            raise self._exception
        done = self._request
        return Result(done["cases"], done["turns"], tuple(done["warnings"]))

    def _begin(self, request: Json) -> tuple[Any, ...]:
        if "state" in request:
            self._history, self._state, self._system = History(self._format), {}, None
        self._history.update(request["kept"], request["messages"])
        self._system = request.get("system", self._system)
        self._owes_reply = True
        carries = self._options.get("carry")
        messages = self._history.carried.copy() if carries else self._history.whole()
        if not self._takes_turn:
            return messages, request["budget"]
        usage, overflowed = request["last_input_tokens"], request["overflowed"]
        turn = Turn(self._state, self._system, usage, overflowed, self._summarise)
        return messages, request["budget"], turn

    def _summarise(self, request: str | Sequence[Any]) -> str:
        with self._summary_lock:
            if not self._owes_reply:
                raise RuntimeError("a summary can be asked for only until the function returns")
            if isinstance(request, str):
                self._exchange(summarise=[{"role": "user", "content": request}])
            else:
                self._exchange(summarise=self._history.encode(request))
            if "summary" in self._request:
                return str(self._request["summary"])
            if failure := self._request.get("summary_failure"):
                raise ProviderError(
                    failure["status"], failure["body"], failure["overflowed"], failure["cut_off"]
                )
            self._owes_reply = False
            raise _TurnEnded

    def _reply(self, **reply: Any) -> None:
        with self._summary_lock:
            if self._owes_reply:
                self._exchange(**reply)
                self._owes_reply = False

    def _exchange(self, **reply: Any) -> None:
        assert self._process.stdin
        line = json.dumps(reply).encode() + b"\n"
        # If the command has ended, its stderr says why.
        with suppress(BrokenPipeError):
            self._process.stdin.write(line)
            self._process.stdin.flush()
        self._read()

    def _read(self) -> None:
        assert self._process.stdout and self._process.stderr
        if line := self._process.stdout.readline():
            self._request = json.loads(line)
            return
        complaint = self._process.stderr.read().decode(errors="replace").strip()
        if (status := self._process.wait()) == BAD_USAGE:
            raise ValueError(complaint.removeprefix("error: ").split("\n\nFor more")[0])
        raise RuntimeError(f"the overbrim command ended with status {status}\n{complaint}")


def _takes_turn(manager: Callable[..., Any]) -> bool:
    """A third parameter with a default is the manager's own, unless it is named `turn`."""
    parameters = list(inspect.signature(manager).parameters.values())
    return any(
        third.kind in (third.POSITIONAL_ONLY, third.POSITIONAL_OR_KEYWORD)
        and (third.default is third.empty or third.name == "turn")
        for third in parameters[2:3]
    )
