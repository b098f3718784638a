"""What a context manager may use besides its messages and its budget."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any


class CannotFit(Exception):
    """Raise this to say that no request would fit. That is a failure unless it is true."""


class ProviderError(Exception):
    """A request for a summary gave none. If nothing catches it, the turn fails."""

    def __init__(
        self, status: int, body: str, overflowed: bool, cut_off: str | None = None
    ) -> None:
        super().__init__(f"the request for a summary got a {status}: {body}")
        self.status = status
        self.body = body
        self.overflowed = overflowed
        """It was rejected for its size."""
        self.cut_off = cut_off
        """What the model had written, if it was stopped for length. The status is then 200."""


@dataclass(frozen=True)
class Turn:
    """The third argument, for a function that takes one."""

    state: dict[str, Any]
    """Yours to fill. It lasts for one conversation, or until the host loses it."""
    system: str | None
    """The system text, in the `anthropic` format. The budget already leaves room for it."""
    last_input_tokens: int | None
    """The provider's count for the last request that it accepted."""
    overflowed: bool
    """The last request was rejected for its size."""
    _summarise: Callable[[str | Sequence[Any], int | None], str] = field(repr=False)
    history_changed: bool = False
    """Since your last call, earlier messages were undone, edited or cleared."""

    def summarise(self, request: str | Sequence[Any], max_tokens: int | None = None) -> str:
        """Sends a prompt, or messages in your format, to the simulated model.

        It answers with a summary of what it was sent, in at most `max_tokens`, or raises
        `ProviderError`.
        """
        return self._summarise(request, max_tokens)
