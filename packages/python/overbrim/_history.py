"""One conversation's messages, which cross the pipe once and go back as numbers."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, NamedTuple

from ._format import Format, Json


class Checkpoint(NamedTuple):
    length: int
    """Of the history."""
    state: dict[str, Any]
    carried: list[Any]


class History:
    def __init__(self, format: Format) -> None:
        self._load, self._dump = format.load, format.dump
        self._reset = format.reset
        self._originals: list[Json | list[Json]] = []
        self._received: list[Json] = []
        # What the manager is given. It may change them, so they are copies.
        self._copies: list[Any] = []
        self._places: dict[int, int] = {}
        self.carried: list[Any] = []
        """What the manager last returned, and the messages that came since."""
        self.state: dict[str, Any] = {}
        self._checkpoints: list[Checkpoint] = []

    def update(self, kept: int, tail: list[Json]) -> bool:
        """Gives whether the history was changed, and not just added to."""
        was_edited = kept < len(self._originals)
        for copy in self._copies[kept:]:
            del self._places[id(copy)]
        del self._received[kept:], self._originals[kept:], self._copies[kept:]
        self._undo_changes()
        self._received += tail
        for message in tail:
            copy = self._load(deepcopy(message))
            self._places[id(copy)] = len(self._copies)
            self._copies.append(copy)
            self._originals.append(deepcopy(self._dump(copy)))
        known = self._go_back(kept) if was_edited else kept
        self.carried = self.carried + self._copies[known:]
        return was_edited

    def checkpoint(self) -> None:
        length = len(self._originals)
        self._checkpoints.append(Checkpoint(length, deepcopy(self.state), self.carried.copy()))

    def _go_back(self, kept: int) -> int:
        """Gives how much of the history `carried` now stands for."""
        if not self._checkpoints:
            self.carried = []
            return 0
        self._checkpoints = [Checkpoint(0, {}, []), *self._checkpoints]
        while self._checkpoints[-1].length > kept:
            self._checkpoints.pop()
        length, state, self.carried = self._checkpoints[-1]
        self.state = deepcopy(state)
        return length

    def whole(self) -> list[Any]:
        return self._copies.copy()

    def encode(self, messages: Sequence[Any], whose: str) -> list[Any]:
        """Each message that is the history's, unchanged, becomes its place there."""
        encoded: list[Any] = []
        # Equal messages recur, and a manager may send one object for them all. So a message is
        # first taken for the one that directly precedes the last that was known.
        expected = len(self._originals) - 1
        for index in reversed(range(len(messages))):
            message = messages[index]
            try:
                json = self._dump(message)
            except (AttributeError, KeyError, NotImplementedError, TypeError, ValueError) as error:
                shown = f"item {index} of {whose} is {message!r:.80}"
                raise TypeError(f"{shown}, which is not a message in this format") from error
            places = (expected, self._places.get(id(message), -1))
            place = next((at for at in places if at >= 0 and json == self._originals[at]), -1)
            encoded.append(place if place >= 0 else json)
            expected = place - 1
        encoded.reverse()
        return encoded

    def _undo_changes(self) -> None:
        for copy in self._copies:
            self._reset(copy)
        copies = list(map(self._dump, self._copies))
        if copies == self._originals:
            return
        for place, original in enumerate(self._originals):
            if copies[place] != original:
                del self._places[id(self._copies[place])]
                self._copies[place] = self._load(deepcopy(self._received[place]))
                self._places[id(self._copies[place])] = place
