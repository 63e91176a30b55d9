"""The conversation with `tracegrade gate --driver`, in lines of JSON."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from typing import IO, Any, cast

from ._case import Case
from ._errors import GateError

PROTOCOL = 1

Json = dict[str, Any]


def find_binary() -> str:
    named = os.environ.get("TRACEGRADE_BIN")
    if path := shutil.which(named or "tracegrade"):
        return os.path.abspath(path)
    if named:
        raise GateError(f"TRACEGRADE_BIN is {named}, which is not a program that can be run")
    raise GateError("the tracegrade binary is not on the PATH: install it, or give its path in TRACEGRADE_BIN")


class Driver:
    """A running gate, which has read its cases and config."""

    def __init__(self, arguments: Sequence[str]) -> None:
        command = [find_binary(), "gate", "--driver", *arguments]
        with contextlib.ExitStack() as stack:
            self._stderr = stack.enter_context(tempfile.TemporaryFile())
            pipe = subprocess.PIPE
            try:
                self._process = stack.enter_context(
                    subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=self._stderr)
                )
            except OSError as error:
                raise GateError(f"cannot run {command[0]}: {error}") from error
            stack.callback(self._process.kill)
            self._input, self._output = cast(IO[bytes], self._process.stdin), cast(IO[bytes], self._process.stdout)
            hello = self._receive()
            if hello.get("protocol") != PROTOCOL:
                raise GateError(f"{command[0]} and this package are of different versions")
            self.case_ids: list[str] = hello["cases"]
            self._resources = stack.pop_all()

    def close(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._resources.close()

    def check(self, case_id: str, answer: Callable[[Case, float], Json]) -> tuple[Json, str]:
        """Return a case's result and its description. answer is given each attempt, and the seconds it may take."""
        self._send({"check": case_id})
        while "result" not in (message := self._receive()):
            raw, seconds = message.pop("case"), message.pop("seconds")
            self._send(answer(Case(id=raw["id"], input=raw["input"], raw=raw, **message), seconds))
        return message["result"], message["text"]

    def report(self, results: list[Json]) -> tuple[bool, str]:
        """Return whether the gate passes on all the results together, and its summary. The gate then ends."""
        summary, _ = self._process.communicate(json.dumps({"report": results}).encode() + b"\n")
        return self._process.returncode == 0, (summary.decode() + self._complaint()).strip()

    def _send(self, message: Json) -> None:
        with contextlib.suppress(BrokenPipeError):  # the next _receive says why the gate has ended
            self._input.write(json.dumps(message).encode() + b"\n")
            self._input.flush()

    def _receive(self) -> Json:
        line = self._output.readline()
        if line.startswith(b"{"):
            message: Json = json.loads(line)
            return message
        if line:
            raise GateError(f"the program that was taken for tracegrade said {line[:200]!r}")
        status = self._process.wait()
        raise GateError(f"tracegrade ended with status {status}: {self._complaint()}")

    def _complaint(self) -> str:
        self._stderr.seek(0)
        return self._stderr.read().decode(errors="replace").strip()
