"""Follows docs/walkthrough.md from top to bottom, on the real service and a scripted model.

A block that opens with `# NAME.EXTENSION` is saved as that file, and a `sh` block is run. A `text` block holds lines that
the block before it must print, where `…` stands for any text.
"""

import contextlib
import os
import re
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/walkthrough.md").read_text()
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```\n(?:```text\n(.*?)^```\n)?", re.MULTILINE | re.DOTALL)
PATIENCE = 120  # seconds, for a loaded machine


def eventually(check):
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            return check()
        except (AssertionError, OSError):
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)


def run(commands, shown):
    done = subprocess.run(["sh", "-ec", commands], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == (1 if "# exits 1" in commands else 0), done.stdout
    printed = pytest.LineMatcher([" ".join(line.split()) for line in done.stdout.splitlines()])
    wanted = [re.escape(" ".join(line.split())).replace("…", ".*") + "$" for line in shown.splitlines()]
    try:
        printed.re_match_lines(wanted)
    except pytest.fail.Exception as mismatch:
        raise AssertionError(mismatch.msg) from None


@contextlib.contextmanager
def service(command, url):
    with subprocess.Popen(command.split()) as process:
        try:
            eventually(lambda: process.poll() is not None or urllib.request.urlopen(url + "/readyz").close())
            assert process.poll() is None, "the service did not start"
            yield
        finally:
            process.terminate()


@pytest.fixture
def address(monkeypatch, tmp_path, binary):
    """Moves to an empty folder, and gives the free address that stands in for the page's default one."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/tracegrade").symlink_to(Path(binary).resolve())
    (tmp_path / "shop").mkdir()
    monkeypatch.chdir(tmp_path / "shop")
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{Path(sys.executable).parent}", prepend=os.pathsep)
    monkeypatch.setenv("TRACEGRADE_LISTEN", address)
    monkeypatch.setenv("TRACEGRADE_GRPC_LISTEN", "127.0.0.1:0")
    monkeypatch.setenv("TRACEGRADE_URL", f"http://{address}")
    return address


def test_the_page_installs_the_packages_that_are_tested():
    pinned = re.findall(r"^(.+)==", (ROOT / "python/requirements-test.txt").read_text(), re.MULTILINE)
    installed = re.search(r"^pip install \./python (.+)", PAGE, re.MULTILINE)[1].split()
    assert set(installed) <= set(pinned)


@pytest.mark.usefixtures("shop_calls")
def test_the_page_leads_from_a_trace_to_a_green_gate(address):
    _install, *steps = BLOCK.findall(PAGE.replace("127.0.0.1:4318", address))
    with contextlib.ExitStack() as running:
        for language, text, shown in steps:
            if name := re.match(r"# (\w+\.\w+)\n", text):
                Path(name[1]).write_text(text)
            elif text == "tracegrade serve\n":
                running.enter_context(service(text, f"http://{address}"))
            elif text.endswith(" list\n"):  # scores and problems follow their traces by a moment
                eventually(lambda text=text, shown=shown: run(text, shown))
            else:
                assert language == "sh"
                run(text, shown)
    assert steps[-1][2].startswith("2 passed")
