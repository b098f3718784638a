"""Calls the managers for each turn, in the caller's process and thread."""

import asyncio
import signal
import threading
from collections.abc import Awaitable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from inspect import isawaitable

from ._session import Session


def play(session: Session) -> None:
    __tracebackhide__ = True
    with closing(session), closing(asyncio.new_event_loop()) as loop, _interruptible():
        for subject, arguments in session.calls():
            with subject.catching():
                sent = subject.manager(*arguments)
                subject.send(wait(loop, sent) if isawaitable(sent) else sent)


async def aplay(session: Session) -> None:
    __tracebackhide__ = True
    with closing(session):
        for subject, arguments in session.calls():
            # A manager that never waits would otherwise keep Ctrl-C from cancelling this task.
            await asyncio.sleep(0)
            with subject.catching():
                sent = subject.manager(*arguments)
                subject.send(await sent if isawaitable(sent) else sent)


@contextmanager
def _interruptible() -> Iterator[None]:
    """`asyncio.run` answers Ctrl-C by cancelling its task, which a blocked loop never gets to."""
    is_main = threading.current_thread() is threading.main_thread()
    if not (is_main and asyncio._get_running_loop() and callable(signal.getsignal(signal.SIGINT))):
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def wait(loop: asyncio.AbstractEventLoop, pending: Awaitable[object]) -> object:
    task = asyncio.ensure_future(pending, loop=loop)
    if asyncio._get_running_loop() is None:
        return loop.run_until_complete(task)
    # A thread runs one loop at a time, and in a notebook or an async test this one is taken.
    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(loop.run_until_complete, task).result()
        finally:
            # After Ctrl-C, the thread would otherwise be waited for until the task ends by itself.
            loop.call_soon_threadsafe(task.cancel)
