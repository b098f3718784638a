"""One call of a function of the command, with the managers that answer its requests."""

from collections.abc import Iterator, Sequence
from typing import Any

from . import _formats
from ._format import Json
from ._host import Host, Model
from ._options import for_the_command
from ._subject import Manager, Subject


class Session:
    def __init__(
        self, function: str, managers: Sequence[Manager], options: Json, model: Model | None = None
    ) -> None:
        format = _formats.named(options.get("format", "openai"))
        if function != "recall":
            options = {**options, "lacks": format.lacks}
        self._call = {
            "function": function,
            "options": for_the_command(options),
        }
        self._host = Host(model)
        self.subjects = [Subject(self._host, manager, format, options) for manager in managers]
        self.done: Json = {}
        """The command's result."""

    def close(self) -> None:
        self._host.close()

    def calls(self) -> Iterator[tuple[Subject, tuple[Any, ...]]]:
        """Each call of a manager, with its arguments. `Subject.send` answers it."""
        self._host.answer(**self._call)
        while (request := self._host.request)["op"] != "done":
            subject = self.subjects[request["subject"]]
            if request["op"] == "hello":
                subject.greet()
            else:
                yield subject, subject.begin(request)
        if error := request.get("error"):
            raise (TypeError if "has no option" in error else ValueError)(error)
        self.done = request
