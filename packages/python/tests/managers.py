"""Context managers to test `check` with."""

import json
from typing import Any

import pytest

import overbrim

Messages = list[Any]

# A small window, so that the old turns have to go.
LONG_CHAT = """
provider.window = 4096
host.system = "Be brief."
[[step]]
user = { kind = "prose", tokens = 200 }
tools = [{ result = { kind = "log", tokens = 100 }, count = 2 }]
repeat = 24
"""

# Everything that a message can hold, with room to spare.
ROOMY = """
provider.window = 32768
host.system = "Be brief."
[[step]]
user = { kind = "emoji", tokens = 50 }
images = [{ width = 256, height = 256, bytes = 1500 }]
reasoning = { kind = "prose", tokens = 50 }
tools = [{ result = { kind = "json", tokens = 200 }, images = [{}], count = 2 }]
repeat = 3
"""


def failure(manager: Any, **options: Any) -> str:
    with pytest.raises(AssertionError) as raised:
        overbrim.check(manager, **options)
    return str(raised.value)


def size(messages: Messages) -> int:
    return len(json.dumps(messages)) // 3


def naive(messages: Messages, budget: int) -> Messages:
    """Drops the oldest messages, with no regard for a call and its result."""
    sizes = [len(message["content"] or "") // 4 for message in messages]
    start = system = int(messages[0]["role"] == "system")
    total = sum(sizes)
    while total > budget and start < len(messages) - 1:
        total -= sizes[start]
        start += 1
    return messages[:system] + messages[start:]


def split(messages: Messages, budget: int) -> tuple[Messages, Messages, Messages]:
    """The system text, the old turns, and the newest turns that take half of the budget."""
    starts = [at for at, message in enumerate(messages) if message["role"] == "user"]
    start = next((at for at in starts if size(messages[at:]) < budget // 2), starts[-1])
    return messages[:1], messages[1:start], messages[start:]
