"""Runs the examples as their README says, against a scripted model and a shop that counts its calls."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
FIX = re.search(r"^> (.*)", (EXAMPLES / "README.md").read_text(), re.MULTILINE)[1]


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
