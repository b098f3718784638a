"""A client that never trims, through the proxy, to a real server that has less room than it thinks.

    llama-server -m MODEL.gguf -c 2048 -np 1 --offline --port 8080
    python3 .ci/scripts/llama.py OVERBRIM http://127.0.0.1:8080/v1

It needs a model, so it is run by hand.
"""

import json
import subprocess
import sys
import tempfile
import urllib.error
import urllib.request
from typing import Any

TRUE_WINDOW, BELIEVED_WINDOW = 2_048, 32_768


def log(lines: int) -> str:
    return "".join(f"job {n} took {n * 37 % 900} ms on node {n % 7}\n" for n in range(lines))


# Each prompt, and whether it can fit a window of 2,048 tokens.
TURNS = [
    ("Say hello.", True),
    *[(f"Here is log {n}. Reply with OK.\n{log(25)}", True) for n in range(6)],
    (f"This one is too long.\n{log(400)}", False),
    ("Never mind. Say hello.", True),
    (f"This one nearly fills the window.\n{log(105)}", True),
    ("上下文窗口已经满了。" * 25, True),
    ("Say goodbye.", True),
]


def post(url: str, messages: list[dict[str, Any]], stream: bool) -> str:
    body = {"model": "m", "messages": messages, "max_tokens": 16, "stream": stream}
    request = urllib.request.Request(
        f"{url}/chat/completions", json.dumps(body).encode(), {"content-type": "application/json"}
    )
    return str(urllib.request.urlopen(request).read().decode())


def tokens_read(url: str, lines: int) -> int:
    """What the server counts for a conversation that ends in a tool's result."""
    call = {"id": "1", "type": "function", "function": {"name": "cat", "arguments": "{}"}}
    messages: list[dict[str, Any]] = [
        {"role": "user", "content": f"Read these {lines} lines."},
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": log(lines)},
    ]
    return int(json.loads(post(url, messages, stream=False))["usage"]["prompt_tokens"])


def ask(url: str, messages: list[dict[str, Any]], stream: bool) -> str | None:
    """The reply, or None if there was an error."""
    try:
        reply = post(url, messages, stream)
    except urllib.error.HTTPError:
        return None
    if not stream:
        return str(json.loads(reply)["choices"][0]["message"]["content"])
    events = [json.loads(line[6:]) for line in reply.splitlines() if line.startswith("data: {")]
    if any("error" in event for event in events):
        return None
    return "".join(c["delta"].get("content") or "" for event in events for c in event["choices"])


def main(overbrim: str, upstream: str) -> int:
    wrong = 0
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--upstream", upstream, "--window", str(BELIEVED_WINDOW), "--dir", folder]
        with subprocess.Popen([overbrim, "proxy", *flags], stdout=subprocess.PIPE) as proxy:
            try:
                assert proxy.stdout
                url = proxy.stdout.readline().decode().strip()
                alone, fitting = tokens_read(upstream, 90), tokens_read(url, 90)
                healed = tokens_read(url, 900)
                print(f"a result that fits: {fitting} of {alone} tokens; a larger one: {healed}")
                assert fitting == alone and healed >= TRUE_WINDOW / 2
                messages = [{"role": "system", "content": "Be brief."}]
                for number, (prompt, fits) in enumerate(TURNS, 1):
                    messages.append({"role": "user", "content": prompt})
                    reply = ask(url, messages, stream=number % 2 == 1)
                    print(f"turn {number}: {reply!r}", flush=True)
                    wrong += bool(reply) != fits
                    if reply:
                        messages.append({"role": "assistant", "content": reply})
            finally:
                proxy.kill()
    print(f"{len(TURNS) - wrong} of {len(TURNS)} turns ended as they should")
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
