"""One conversation's messages, which cross the pipe once and go back as numbers."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from ._formats import Format, Json


class History:
    def __init__(self, format: Format) -> None:
        self._load, self._dump = format.load, format.dump
        self._originals: list[Json] = []
        # What the manager is given. It may change them, so they are copies.
        self._copies: list[Any] = []
        self._places: dict[int, int] = {}
        self.carried: list[Any] = []
        """What the manager last returned, and the messages that came since."""

    def update(self, kept: int, tail: list[Json]) -> None:
        was_edited = kept < len(self._originals)
        for copy in self._copies[kept:]:
            del self._places[id(copy)]
        del self._originals[kept:], self._copies[kept:]
        self._undo_changes()
        for message in tail:
            copy = self._load(message)
            self._places[id(copy)] = len(self._copies)
            self._copies.append(copy)
            self._originals.append(deepcopy(self._dump(copy)))
        self.carried = self.whole() if was_edited else self.carried + self._copies[kept:]

    def whole(self) -> list[Any]:
        return self._copies.copy()

    def encode(self, messages: Sequence[Any]) -> list[int | Json]:
        """Each message that is the history's, unchanged, becomes its place there."""
        encoded: list[int | Json] = []
        # Equal messages recur, and a manager may send one object for them all. So a message is
        # first taken for the one that directly precedes the last that was known.
        expected = len(self._originals) - 1
        for message in reversed(messages):
            json, places = self._dump(message), (expected, self._places.get(id(message), -1))
            place = next((at for at in places if at >= 0 and json == self._originals[at]), -1)
            encoded.append(place if place >= 0 else json)
            expected = place - 1
        encoded.reverse()
        return encoded

    def _undo_changes(self) -> None:
        copies = list(map(self._dump, self._copies))
        if copies == self._originals:
            return
        for place, original in enumerate(self._originals):
            if copies[place] != original:
                del self._places[id(self._copies[place])]
                self._copies[place] = self._load(deepcopy(original))
                self._places[id(self._copies[place])] = place
