"""A whole Overbrim subject, for --subject 'python3 FILE'. Your code goes in `trim`."""

import json
import sys
from typing import Any

Message = dict[str, Any]


def trim(messages: list[Message], budget: int) -> list[Message]:
    """Keeps the system text, and as many of the newest messages as fit."""
    system = [message for message in messages if message["role"] == "system"]
    rest = [message for message in messages if message["role"] != "system"]
    size = sum(len(message["text"]) // 4 for message in messages)
    while size > budget and len(rest) > 1:
        size -= len(rest.pop(0)["text"]) // 4
    return system + rest


for line in sys.stdin.buffer:
    request = json.loads(line)
    if request["op"] == "hello":
        reply: dict[str, Any] = {"name": "my-trimmer"}
    else:
        reply = {"messages": trim(request["messages"], request["budget"])}
    print(json.dumps(reply), flush=True)
