"""What the proxy adds to a request of 100k tokens, beside Headroom if its command is given.

    python3 sim/benches/proxy.py target/release/overbrim [PATH/TO/headroom]

It runs on Linux, in a network namespace that has only loopback. Headroom gets an empty
environment, with its telemetry off. Set TIKTOKEN_CACHE_DIR to give it its tokenizer.
"""

import http.client
import http.server
import json
import os
import random
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

UPSTREAM, PROXY = 8001, 8002
WARM_UP, REQUESTS, PASSES = 3, 40, 7
# Each round of four messages is about 2,000 tokens.
ROUNDS = 50
SENTENCE = "the build ran and two tests in this module failed after we changed its cache key"
WORDS = SENTENCE.split()
HEADROOM_SETTINGS = {
    "HEADROOM_OFFLINE": "1",
    "HEADROOM_TELEMETRY": "off",
    "HEADROOM_BEACON": "off",
    "DO_NOT_TRACK": "1",
    "TIKTOKEN_CACHE_DIR": os.environ.get("TIKTOKEN_CACHE_DIR", ""),
}


class Upstream(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        tokens = len(self.rfile.read(int(self.headers["content-length"]))) // 5
        message = {"role": "assistant", "content": "Noted. " * 10}
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        usage = {"prompt_tokens": tokens, "completion_tokens": 20, "total_tokens": tokens + 20}
        body = json.dumps({"id": "1", "choices": [choice], "usage": usage}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass


def bodies() -> Iterator[bytes]:
    """One conversation, which grows by a short turn with each request."""
    choose = random.Random(0)

    def text(words: int) -> str:
        return "\n".join(" ".join(choose.choices(WORDS, k=10)) for _ in range(words // 10))

    messages: list[dict[str, Any]] = [{"role": "system", "content": text(200)}]
    for n in range(ROUNDS):
        function = {"name": "bash", "arguments": json.dumps({"command": text(40)})}
        call = {"id": f"call_{n}", "type": "function", "function": function}
        messages += [
            {"role": "user", "content": text(100)},
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": f"call_{n}", "content": text(1350)},
            {"role": "assistant", "content": text(320)},
        ]
    for _ in range(WARM_UP + REQUESTS):
        messages.append({"role": "user", "content": text(20)})
        yield json.dumps({"model": "gpt-4o", "messages": messages}).encode()
        messages.append({"role": "assistant", "content": "Noted. " * 10})


def cpu_ms(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e6


def peak_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def round_trip_ms(connection: http.client.HTTPConnection, body: bytes) -> float:
    headers = {"content-type": "application/json", "authorization": "Bearer dummy"}
    start = time.perf_counter()
    connection.request("POST", "/v1/chat/completions", body, headers)
    reply = connection.getresponse()
    answer = reply.read()
    if reply.status != 200:
        sys.exit(f"{reply.status}: {answer!r}")
    return (time.perf_counter() - start) * 1e3


@contextmanager
def serving(command: list[str], settings: dict[str, str]) -> Iterator[int]:
    with tempfile.TemporaryDirectory() as home:
        quiet = subprocess.DEVNULL
        environment = {"HOME": home, **settings}
        with subprocess.Popen(command, env=environment, cwd=home, stdout=quiet, stderr=quiet) as it:
            try:
                while not is_listening():
                    if it.poll() is not None:
                        sys.exit(f"{command[0]} did not start")
                    time.sleep(0.2)
                yield it.pid
            finally:
                it.kill()


def is_listening() -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", PROXY)) == 0


def measure(command: list[str], settings: dict[str, str]) -> list[float]:
    """The median time added and CPU time of a request, the peak memory, and the first's CPU time."""
    added, cpu = [], []
    with serving(command, settings) as pid:
        direct = http.client.HTTPConnection("127.0.0.1", UPSTREAM)
        through = http.client.HTTPConnection("127.0.0.1", PROXY)
        for body in bodies():
            before = cpu_ms(pid)
            added.append(round_trip_ms(through, body) - round_trip_ms(direct, body))
            cpu.append(cpu_ms(pid) - before)
        medians = [statistics.median(times[WARM_UP:]) for times in (added, cpu)]
        return [*medians, peak_mb(pid), cpu[0]]


def main(overbrim: str, headroom: str | None = None) -> None:
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    upstream = http.server.ThreadingHTTPServer(("127.0.0.1", UPSTREAM), Upstream)
    threading.Thread(target=upstream.serve_forever, daemon=True).start()
    url, port = f"http://127.0.0.1:{UPSTREAM}", ["--port", str(PROXY)]
    ours = [overbrim, "proxy", *port, "--upstream", url, "--window"]
    print(f"{'':30}{'added ms':>10}{'CPU ms':>10}{'peak MB':>10}{'first, CPU ms':>16}")
    proxies: dict[str, tuple[list[str], dict[str, str]]] = {
        "overbrim, window of 200k": ([*ours, "200000"], {}),
        "overbrim, window of 32k": ([*ours, "32768"], {}),
    }
    if headroom:
        flags = ["--no-telemetry", "--rpm", "100000", "--openai-api-url", url]
        proxies["headroom"] = ([headroom, "proxy", *port, *flags], HEADROOM_SETTINGS)
    # They take turns, so that a busy moment of the machine does not fall on one alone.
    passes = [[measure(*proxy) for proxy in proxies.values()] for _ in range(PASSES)]
    rows = [
        [statistics.median(column) for column in zip(*runs, strict=True)]
        for runs in zip(*passes, strict=True)
    ]
    for name, (added, cpu, peak, first) in zip(proxies, rows, strict=True):
        print(f"{name:30}{added:10.2f}{cpu:10.2f}{peak:10.0f}{first:16.0f}")
    if headroom:
        ratios = "".join(f"{a / b:9.0f}x" for a, b in zip(rows[-1][:3], rows[0][:3], strict=True))
        print(f"{'headroom over the first':30}{ratios}")


if __name__ == "__main__":
    if "IN_OWN_NETWORK" not in os.environ:
        os.environ["IN_OWN_NETWORK"] = "1"
        os.execvp("unshare", ["unshare", "--map-root-user", "--net", sys.executable, *sys.argv])
    main(*map(os.path.abspath, sys.argv[1:]))
