"""Plays the subject's side of the protocol, for one manager."""

import inspect
import threading
import traceback
from bdb import BdbQuit
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ._format import Format, Json
from ._history import History
from ._host import Host
from ._turn import CannotFit, ProviderError, Turn

Messages = Sequence[Any] | Awaitable[Sequence[Any]]
Manager = Callable[[list[Any], int], Messages] | Callable[[list[Any], int, Turn], Messages]


class _TurnEnded(BaseException):
    """The host went on to something else while the manager waited for a summary."""


class Subject:
    def __init__(self, host: Host, manager: Manager, format: Format, options: Json) -> None:
        self.manager: Callable[..., Messages] = manager
        self.name = getattr(manager, "__name__", "manager").replace("<lambda>", "manager")
        self.exception: Exception | None = None
        """What the manager last raised."""
        self._host, self._format = host, format
        self._takes_turn = _takes_turn(manager)
        self._carries, self._has_checkpoints = options.get("carry"), options.get("checkpoint")
        self._history = History(format)
        self._system: str | None = None
        self._summary_lock = threading.Lock()
        self._owes_reply = False

    def greet(self) -> None:
        self._host.answer(name=self.name, message_format=self._format.name, features=["memory"])

    def begin(self, request: Json) -> tuple[Any, ...]:
        """The arguments for the manager."""
        if "state" in request:
            self._history, self._system = History(self._format), None
        history = self._history
        has_changed = history.update(request["kept"], request["messages"])
        self._system = request.get("system", self._system)
        self._owes_reply = True
        messages = history.carried.copy() if self._carries else history.whole()
        if not self._takes_turn:
            return messages, request["budget"]
        usage, overflowed = request["last_input_tokens"], request["overflowed"]
        turn = Turn(history.state, self._system, usage, overflowed, self._summarise, has_changed)
        return messages, request["budget"], turn

    def send(self, messages: object) -> None:
        if not isinstance(messages, (list, tuple)):
            raise TypeError(f"{self.name} returned {messages!r:.80}, not a list of messages")
        encoded = self._history.encode(messages, "what you returned")
        self._history.carried = list(messages)
        if self._has_checkpoints:
            self._history.checkpoint()
        self._reply(messages=encoded)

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
        except SystemExit as error:
            # Raised again, it would end the tests, and perhaps with a status of 0.
            exit = RuntimeError(f"{self.name} called sys.exit({error.code!r})")
            self._failed(exit.with_traceback(error.__traceback__))
        except Exception as error:
            if isinstance(error, BdbQuit) or self._host.has_ended:
                raise
            self._failed(error)

    def _failed(self, error: Exception) -> None:
        self.exception = error
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{frame.filename}:{frame.lineno} in {frame.name}"
        self._reply(error=f"{type(error).__name__}: {error}\n  at {place}")

    def _summarise(self, request: str | Sequence[Any], max_tokens: int | None) -> str:
        with self._summary_lock:
            if not self._owes_reply:
                raise RuntimeError("a summary can be asked for only until the function returns")
            messages = (
                [{"role": "user", "content": request}]
                if isinstance(request, str)
                else self._history.encode(request, "your request for a summary")
            )
            self._host.answer(summarise=messages, max_output=max_tokens)
            answer = self._host.request
            if "summary" in answer:
                return str(answer["summary"])
            if failure := answer.get("summary_failure"):
                raise ProviderError(
                    failure["status"], failure["body"], failure["overflowed"], failure["cut_off"]
                )
            self._owes_reply = False
            raise _TurnEnded

    def _reply(self, **reply: Any) -> None:
        with self._summary_lock:
            if self._owes_reply:
                self._host.answer(**reply)
                self._owes_reply = False


def _takes_turn(manager: Callable[..., Any]) -> bool:
    """A third parameter with a default is the manager's own, unless it is named `turn`."""
    parameters = list(inspect.signature(manager).parameters.values())
    return any(
        third.kind in (third.POSITIONAL_ONLY, third.POSITIONAL_OR_KEYWORD)
        and (third.default is third.empty or third.name == "turn")
        for third in parameters[2:3]
    )
