"""Calls to the tools that the gate replays."""

import contextlib
import contextvars
import dataclasses
import datetime
import decimal
import enum
import http.client
import json
import os
import pathlib
import threading
import urllib.parse
import uuid
import weakref
from collections.abc import Iterator, Mapping

from ._errors import GateError

# The gate sets this for a command, and the plugin during a case, so that threads and child processes find it.
TOOLS_URL = "TRACEGRADE_TOOLS_URL"

# A task or a thread that outlives its case keeps that case's address, so it can reach nothing live.
_url_of_task: contextvars.ContextVar[str] = contextvars.ContextVar("tracegrade_tools_url")
_url_of_stopped_thread: weakref.WeakKeyDictionary[threading.Thread, str] = weakref.WeakKeyDictionary()
_url_of_thread: weakref.WeakKeyDictionary[threading.Thread, str] = weakref.WeakKeyDictionary()


def current_url() -> str | None:
    """Return where tools are replayed, or None outside the gate."""
    thread = threading.current_thread()
    return (
        _url_of_task.get(None)
        or _url_of_stopped_thread.get(thread)
        or os.environ.get(TOOLS_URL)  # a pool's thread goes on to work for later cases
        or _url_of_thread.get(thread)
    )


@contextlib.contextmanager
def replaying(url: str, stopped: type[BaseException]) -> Iterator[None]:
    """Replay tools from url. If the block is stopped, the threads that it started serve no later case."""
    before, threads, token = os.environ.get(TOOLS_URL), set(threading.enumerate()), _url_of_task.set(url)
    os.environ[TOOLS_URL] = url
    bound = _url_of_thread
    try:
        yield
    except stopped:
        bound = _url_of_stopped_thread
        raise
    finally:
        bound.update(dict.fromkeys(set(threading.enumerate()) - threads, url))
        _url_of_task.reset(token)
        os.environ.pop(TOOLS_URL, None)
        if before is not None:
            os.environ[TOOLS_URL] = before


def to_json(value: object) -> str:
    """Encode a value, and in it the types that frameworks make of a model's JSON."""
    return json.dumps(value, default=_plain, allow_nan=False)


def _plain(value: object) -> object:
    if hasattr(value, "model_dump"):  # Pydantic
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, decimal.Decimal):
        return float(value)
    if isinstance(value, uuid.UUID | pathlib.PurePath):
        return str(value)
    raise TypeError(f"a {type(value).__name__} cannot be written as JSON")


def call(url: str, name: str, arguments: object, defaults: Mapping[str, object] | None = None) -> str:
    """Return what the tool said to this call in the recorded run."""
    body = to_json({"name": name, "arguments": arguments, "defaults": defaults}).encode()
    address = urllib.parse.urlsplit(url)
    # urllib would send the call to any proxy that the environment names.
    with contextlib.closing(http.client.HTTPConnection(address.netloc, timeout=60)) as connection:
        try:
            connection.request("POST", address.path, body, {"Content-Type": "application/json"})
            response = connection.getresponse()
            text = response.read().decode()
        except (OSError, http.client.HTTPException) as error:
            raise GateError(f"cannot replay {name}: the gate does not answer: {error}") from error
    if response.status == http.HTTPStatus.NOT_FOUND:
        raise GateError(f"{name} was called after its case had ended")
    if response.status != http.HTTPStatus.OK:
        raise GateError(text.strip())
    result: str = json.loads(text)["result"]
    return result
