"""Overbrim's adapter for `trim_messages` of langchain-core and of litellm. It only translates."""

import argparse
import json
import os
import sys
from collections.abc import Callable
from importlib.metadata import PackageNotFoundError, version
from typing import Any

Json = dict[str, Any]

# The simulated images have no pixels, and neither library reads them.
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,"}}

# Without these, litellm reads .env files and downloads tables when it is imported.
LITELLM_OFFLINE = {
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_AUTOROUTER_PRESETS": "True",
    "LITELLM_LOCAL_BLOG_POSTS": "True",
    "LITELLM_LOCAL_POLICY_TEMPLATES": "True",
}


class Chat(Json):
    """An OpenAI-style message. Its number is no key, so that no library counts it as text."""

    number: int


# Gives the number, if it is known, and the role and content of each message that is kept.
Trim = Callable[[list[Chat], int], list[tuple[int | None, str, Any]]]


def langchain(options: argparse.Namespace) -> Trim:
    from langchain_core.messages import convert_to_messages, trim_messages

    def trim(chats: list[Chat], budget: int) -> list[tuple[int | None, str, Any]]:
        kept = trim_messages(
            convert_to_messages([{**chat, "id": str(chat.number)} for chat in chats]),
            max_tokens=budget,
            token_counter="approximate",
            strategy=options.strategy,
            allow_partial=options.allow_partial,
            include_system=options.include_system,
            start_on=options.start_on,
            end_on=options.end_on,
        )
        numbers = [int(str(message.id)) for message in kept]
        return [
            (n, chats[n]["role"], message.content) for n, message in zip(numbers, kept)
        ]

    return trim


def litellm(options: argparse.Namespace) -> Trim:
    os.environ.update(LITELLM_OFFLINE)
    from litellm.utils import trim_messages

    def trim(chats: list[Chat], budget: int) -> list[tuple[int | None, str, Any]]:
        kept = trim_messages(chats, model=options.model, max_tokens=budget)
        return [
            (getattr(chat, "number", None), chat["role"], chat["content"])
            for chat in kept
        ]

    return trim


def group(messages: list[Json]) -> list[list[Json]]:
    """The reasoning, text and calls of one reply are one chat message."""
    groups: list[list[Json]] = []
    for message in messages:
        last = groups[-1][-1] if groups else {}
        goes_on = message["kind"] == "tool_call" or last.get("kind") == "reasoning"
        if message["role"] == last.get("role") == "assistant" and goes_on:
            groups[-1].append(message)
        else:
            groups.append([message])
    return groups


def to_chat(number: int, messages: list[Json]) -> Chat:
    chat = Chat(role=messages[0]["role"])
    chat.number = number
    parts: list[Json] = []
    for message in messages:
        text = message["text"]
        if message["kind"] == "tool_call":
            function = {"name": message["tool_name"], "arguments": text}
            call = {
                "id": message["tool_call_id"],
                "type": "function",
                "function": function,
            }
            chat.setdefault("tool_calls", []).append(call)
        elif message["kind"] == "reasoning":
            parts.append({"type": "thinking", "thinking": text})
        else:
            parts += [{"type": "text", "text": text}] + [IMAGE] * len(
                message.get("images", [])
            )
        if message["kind"] == "tool_result":
            chat["tool_call_id"] = message["tool_call_id"]
    is_plain = all(part["type"] == "text" for part in parts)
    chat["content"] = "".join(part["text"] for part in parts) if is_plain else parts
    return chat


def from_chat(originals: list[Json], content: Any) -> list[Json]:
    """What is left of `originals` in a chat message's content. Neither library edits calls."""
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
    images = sum(part["type"] == "image_url" for part in parts)
    kept = []
    for message in originals:
        key = "thinking" if message["kind"] == "reasoning" else "text"
        texts = [part[key] for part in parts if part["type"] == key]
        if message["kind"] == "tool_call":
            kept.append(message)
        elif texts or (images and key == "text"):
            left = message.get("images", [])[:images]
            kept.append({**message, "text": "".join(texts), "images": left})
    return kept


def turn(trim: Trim, request: Json) -> Json:
    groups = group(request["messages"])
    chats = [to_chat(number, messages) for number, messages in enumerate(groups)]
    messages = []
    for number, role, content in trim(chats, request["budget"]):
        rebuilt = [{"role": role, "text": content}]
        messages += rebuilt if number is None else from_chat(groups[number], content)
    return {"messages": messages}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="--subject")
    libraries = parser.add_subparsers(required=True)
    chain = libraries.add_parser("langchain")
    chain.set_defaults(load=langchain, package="langchain-core")
    chain.add_argument("--strategy", choices=["first", "last"], default="last")
    chain.add_argument("--allow-partial", action="store_true")
    chain.add_argument("--include-system", action="store_true")
    for flag in ["--start-on", "--end-on"]:
        chain.add_argument(flag, nargs="+", choices=["system", "human", "ai", "tool"])
    lite = libraries.add_parser("litellm")
    lite.set_defaults(load=litellm, package="litellm")
    lite.add_argument(
        "--model", default="gpt-4o", help="whose tokenizer it counts with"
    )
    return parser.parse_args()


def main() -> None:
    # Whatever a library prints must not be taken for a reply.
    replies, sys.stdout = sys.stdout, sys.stderr
    options = parse_options()
    try:
        name = f"{options.package} {version(options.package)}"
    except PackageNotFoundError:
        install = f"{sys.executable} -m pip install {options.package}"
        sys.exit(
            f"{options.package} is not installed; activate its venv, or run: {install}"
        )
    trim = options.load(options)
    # An option that the library refuses is bad usage, and no finding.
    turn(
        trim,
        {
            "budget": 100,
            "messages": [{"role": "user", "kind": "text", "text": "Hello."}],
        },
    )
    for line in sys.stdin.buffer:
        request = json.loads(line)
        reply = {"name": name} if request["op"] == "hello" else turn(trim, request)
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
