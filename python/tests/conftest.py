import json
import os
import subprocess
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
