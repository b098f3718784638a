"""Failures that are remembered, progress, and checks that end early."""

import os
import pty
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from managers import failure, naive

import overbrim

# It breaks `well-formed` in the first case, and says when it is well into the second.
SCRIPT = """
import asyncio, signal, overbrim
signal.signal(signal.SIGINT, signal.default_int_handler)
conversations = []

async def stall(messages, budget, turn):
    if not any(turn.state is state for state in conversations):
        conversations.append(turn.state)
    if len(conversations) > 3:
        print("stalled", flush=True)
        await asyncio.sleep(600)
    return [{"role": "tool", "tool_call_id": "none", "content": "?"}, *messages]

async def under_a_loop():
    overbrim.check(stall)

"""


def remembered() -> list[Path]:
    return sorted(Path(".overbrim").glob("failures/*/*.toml"))


def test_a_failure_is_played_first_next_time() -> None:
    failure(naive, cases=10, database=None)
    assert not Path(".overbrim").exists()
    with ThreadPoolExecutor() as workers:
        list(workers.map(lambda _: failure(naive, cases=10), range(3)))
    report = failure(naive, cases=1, seed=1)
    assert "has no call before it" in report and "a remembered case" in report

    remembered()[0].write_text("step = [")
    with pytest.warns(overbrim.ContextWarning, match="damaged, and was skipped"):
        failure(naive, cases=10)


def test_time_ends_a_search() -> None:
    assert overbrim.check(naive, time=0.001, only=["no-stale-content"]).cases < 200


@pytest.mark.parametrize(
    "call",
    ["overbrim.check(stall)", "asyncio.run(under_a_loop())", "asyncio.run(overbrim.acheck(stall))"],
)
def test_ctrl_c_reports_what_was_found(call: str) -> None:
    pipe = subprocess.PIPE
    command = [sys.executable, "-c", SCRIPT + call]
    with subprocess.Popen(
        command, stdout=pipe, stderr=pipe, text=True, start_new_session=True
    ) as it:
        assert it.stdout and it.stdout.readline() == "stalled\n"
        it.send_signal(signal.SIGINT)
        said = it.communicate(timeout=60)[1]
    assert "overbrim was interrupted after" in said and "well-formed" in said
    assert it.returncode != 0 and remembered()


def test_a_long_check_shows_progress_on_a_terminal() -> None:
    shown = bytearray()

    def read(terminal: int) -> bytes:
        shown.extend(chunk := os.read(terminal, 1024))
        return chunk

    script = "import overbrim; overbrim.check(lambda m, b: m, time=3, only=['no-stale-content'])"
    pty.spawn(["env", "TERM=xterm", sys.executable, "-c", script], read)
    assert b"cases, 0 failed" in shown
