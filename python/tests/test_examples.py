"""Runs the examples as their README says, against a scripted model and a shop that counts its calls."""

import http.server
import json
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
FIX = re.search(r"^> (.*)", (EXAMPLES / "README.md").read_text(), re.MULTILINE)[1]


def next_message(messages):
    """A model that makes the recorded mistakes, unless its prompt holds the fix."""
    mended, request = FIX in messages[0]["content"], messages[1]["content"]
    results = [message["content"] for message in messages if message["role"] == "tool"]
    if "cancel" not in request:
        plan = ["track_parcel"] * (2 if mended else 4)
    elif mended:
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


@pytest.mark.parametrize(
    ("example", "production"),
    [
        ("openai_sdk", "import sdk_agent; sdk_agent.call_shop('get_order', '{}')"),
        ("langgraph_agent", "import graph_agent; graph_agent.get_order('A-17')"),
    ],
    ids=["openai_sdk", "langgraph"],
)
def test_an_example_goes_red_and_then_green_with_no_live_tool(pytester, shop_calls, example, production):
    shutil.copytree(EXAMPLES, pytester.path, dirs_exist_ok=True)
    red = pytester.runpytest_subprocess(example)
    red.assert_outcomes(failed=2)
    red.stdout.fnmatch_lines(["failed: tools_ok failed*", "expect.calls failed*", "failed: no_loop failed*"])

    with open("prompt.md", "a") as prompt:
        prompt.write(FIX)
    green = pytester.runpytest_subprocess(example)
    green.assert_outcomes(passed=2)
    assert (green.ret, shop_calls) == (0, [])

    subprocess.run([sys.executable, "-c", production], cwd=example, check=True)
    assert shop_calls == ["/shop/get_order"]

    glue = [line for line in Path(example, "test_regressions.py").read_text().splitlines() if line]
    glue += [line for agent in Path(example).glob("*_agent.py") for line in agent.open() if "tracegrade" in line]
    assert len(glue) <= 10
