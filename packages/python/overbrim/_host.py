"""The command, which plays the conversations and judges them."""

import json
import subprocess
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

from ._binary import binary
from ._format import Json

# After Ctrl-C it only has to write what it has found.
_SECONDS_TO_REPORT = 10

Model = Callable[[list[Json], int], Json]
"""Answers the command's request for a real summary."""


class Host:
    def __init__(self, model: Model | None) -> None:
        self._model = model
        self.request: Json = {}
        """Its last line."""
        with ExitStack() as stack:
            # A test runner captures stderr, and progress is for the terminal.
            terminal = None
            with suppress(OSError):
                terminal = stack.enter_context(open("/dev/tty", "wb"))
            # In a session of its own, so that Ctrl-C in a debugger does not end it.
            self._process = subprocess.Popen(
                [binary(), "package"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=terminal,
                start_new_session=True,
            )

    @property
    def has_ended(self) -> bool:
        return self._process.returncode is not None

    def answer(self, **reply: Any) -> None:
        """Writes a line, and reads the next request."""
        assert self._process.stdin and self._process.stdout
        line = json.dumps(reply).encode() + b"\n"
        with suppress(BrokenPipeError):
            self._process.stdin.write(line)
            self._process.stdin.flush()
        if not (line := self._process.stdout.readline()):
            raise RuntimeError(f"the overbrim command ended with status {self._process.wait()}")
        self.request = json.loads(line)
        if self._model and self.request["op"] == "model":
            self.answer(**self._model(self.request["messages"], self.request["max_tokens"]))

    def close(self) -> None:
        """If it has not finished, the end of its input makes it report what it has so far."""
        with suppress(BrokenPipeError), self._process:
            try:
                with suppress(subprocess.TimeoutExpired):
                    self._process.communicate(timeout=_SECONDS_TO_REPORT)
            finally:
                self._process.kill()
