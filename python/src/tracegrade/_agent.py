"""Runs the agent under test for one attempt, within its time."""

import asyncio
import contextlib
import inspect
import signal
import threading
from collections.abc import Awaitable, Callable, Iterator, Mapping

from . import _replay
from ._case import Case

# How soon the alarm rings again, for an agent that catches everything.
_ALARM_AGAIN = 0.25


class OutOfTime(BaseException):
    """Stops an agent. It is no Exception, so that the agent's own retries do not catch it."""


class Runner:
    """Keeps one event loop for all cases, since async clients bind themselves to the first that they meet."""

    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        self._ran_out_of_time = False

    def answer(self, agent: Callable[[Case], object], case: Case, seconds: float) -> str:
        with _replay.replaying(case.tools_url, OutOfTime), _alarm(seconds, self._stop):
            returned = agent(case)
            if inspect.isawaitable(returned):
                returned = self._wait_for(returned)
        return _text_of(returned)

    def _stop(self, *_: object) -> None:
        self._ran_out_of_time = True
        raise OutOfTime("the agent is out of time")

    def may_block_exit(self) -> bool:
        """Return whether an agent may still hang in a thread, which Python would wait for at its exit."""
        others = set(threading.enumerate()) - {threading.main_thread()}
        return self._ran_out_of_time and any(not thread.daemon for thread in others)

    def _wait_for(self, awaitable: Awaitable[object]) -> object:
        self._loop = self._loop or asyncio.new_event_loop()
        task = asyncio.ensure_future(awaitable, loop=self._loop)
        try:
            return self._loop.run_until_complete(task)
        finally:
            if task.cancel():
                self._loop.run_until_complete(asyncio.wait([task], timeout=_ALARM_AGAIN / 2))

    def close(self) -> None:
        if self._loop:
            self._loop.close()


@contextlib.contextmanager
def _alarm(seconds: float, ring: Callable[..., None]) -> Iterator[None]:
    """Call ring after a while. A signal lets the agent stay on the thread that its fixtures were made on."""
    if threading.current_thread() is not threading.main_thread():
        yield  # no signal comes here, but the gate still fails an answer that is late
        return

    handler = signal.signal(signal.SIGALRM, ring)
    timer = signal.setitimer(signal.ITIMER_REAL, max(seconds, 0.001), _ALARM_AGAIN)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, *timer)
        signal.signal(signal.SIGALRM, handler)


def _text_of(returned: object) -> str:
    """Take text as it is, a message by its content, and any other value as JSON."""
    if returned is None:
        raise TypeError("the test returned None: return the agent's answer")
    if isinstance(returned, Mapping) and returned.get("role") == "assistant":
        content = returned.get("content")
    elif hasattr(returned, "content") and hasattr(returned, "tool_calls"):
        content = returned.content
    else:
        return returned if isinstance(returned, str) else _replay.to_json(returned)
    if isinstance(content, list):
        return "".join(part if isinstance(part, str) else part.get("text", "") for part in content)
    return str(content or "")
