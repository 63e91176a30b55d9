import http.server
import json
import os
import re
import subprocess
import threading
from pathlib import Path

import pytest

pytest_plugins = ["pytester"]

ROOT = Path(__file__).parents[2]

RULES = """
scorers:
  - {name: tools_ok, rule: {no_tool_errors: true}}
  - {name: polite, rule: {contains: please}}
  - {name: no_secret, rule: {not_contains: secret}}
"""


@pytest.fixture(scope="session", autouse=True)
def binary(tmp_path_factory):
    """The binary that TRACEGRADE_BIN names, or else one built from this repository."""
    with pytest.MonkeyPatch.context() as patch:
        if not os.environ.get("TRACEGRADE_BIN"):
            path = tmp_path_factory.mktemp("bin") / "tracegrade"
            subprocess.run(["go", "build", "-o", path, "./cmd/tracegrade"], cwd=ROOT, check=True)
            patch.setenv("TRACEGRADE_BIN", str(path))
        patch.delenv("TRACEGRADE_CONFIG", raising=False)
        patch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # the frameworks' own plugins take seconds to load
        patch.setenv("PYTEST_PLUGINS", "tracegrade.plugin")
        patch.setenv("LANGSMITH_TRACING", "false")
        yield os.environ["TRACEGRADE_BIN"]


class Project:
    """A user's folder, with a config, cases and a test."""

    def __init__(self, pytester):
        self.pytester, self.path = pytester, pytester.path
        (self.path / "tracegrade.yaml").write_text(RULES)

    def cases(self, *cases):
        (self.path / "cases.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))

    def run(self, source, *arguments):
        self.pytester.makepyfile(test_agent=source)
        return self.pytester.runpytest_subprocess("-p", "no:cacheprovider", "-ra", *arguments, timeout=240)


@pytest.fixture
def project(pytester, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # a test may be rewritten within the second
    return Project(pytester)


def next_message(messages):
    """A model that loops on a tool and cancels blindly, unless its prompt tells it not to."""
    prompt, request = messages[0]["content"], messages[1]["content"]
    results = [message["content"] for message in messages if message["role"] == "tool"]
    if "cancel" not in request:
        plan = ["track_parcel"] * (2 if "Never try a failed tool more than twice" in prompt else 4)
    elif "Look an order up before you cancel it" in prompt:
        plan = ["get_order", "start_return" if "shipped" in "".join(results) else "cancel_order"]
    else:
        plan = ["cancel_order", "get_order"]
    if len(results) == len(plan):
        return {"role": "assistant", "content": f"That is all I can do about: {request}"}
    arguments = json.dumps({"order_id": re.search(r"[A-Z]-\d+", request)[0]})
    function = {"name": plan[len(results)], "arguments": arguments}
    return {
        "role": "assistant",
        "tool_calls": [{"id": f"call{len(results)}", "type": "function", "function": function}],
    }


@pytest.fixture
def shop_calls(monkeypatch):
    """Serves the scripted model and a shop on loopback, and gives the calls that the shop gets."""
    calls = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            reply = {}
            if self.path.startswith("/shop/"):
                calls.append(self.path)
            else:
                choice = {"index": 0, "finish_reason": "stop", "message": next_message(request["messages"])}
                reply = {"id": "1", "object": "chat.completion", "model": request["model"], "choices": [choice]}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.delenv("OPENAI_API_BASE", raising=False)
        settings = {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "k", "SHOP_URL": url + "/shop", "no_proxy": "127.0.0.1"}
        for name, value in settings.items():
            monkeypatch.setenv(name, value)
        yield calls
        server.shutdown()
