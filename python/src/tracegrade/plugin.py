"""The pytest plugin: a test for each case of a function that `gate` has decorated."""

import inspect
import os
import sys
import traceback
from collections.abc import Generator
from typing import Any

import pytest

from ._agent import OutOfTime, Runner
from ._case import Case
from ._driver import Driver, Json
from ._errors import GateError
from ._gate import SETTINGS, Settings

# The id of the one test that stands for cases which could not be read. It fails with the reason.
_UNREAD = "cases"

_RESULT = pytest.StashKey[Json]()
_RUNNER = pytest.StashKey[Runner]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("tracegrade")
    group.addoption(
        "--tracegrade-update-baseline", action="store_true", help="record fixed and failing cases in each baseline"
    )
    group.addoption(
        "--tracegrade-accept-regressions", action="store_true", help="and record regressions as known failures"
    )


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(_Gates(config))


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, int, int]:
    """Once pytest has finished, do not wait for an agent that hangs in a thread: nothing can stop one."""
    status = yield
    if _RUNNER in config.stash and config.stash[_RUNNER].may_block_exit():
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)
    return status


class _Gates:
    """A session's gates. Under xdist each worker checks its cases, and the controller sums them all up."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._runner = config.stash[_RUNNER] = Runner()
        self._arguments: dict[str, tuple[str, ...]] = {}  # by test function
        self._drivers: dict[tuple[str, ...], Driver] = {}
        self._results: dict[tuple[str, tuple[str, ...]], dict[str, Json]] = {}  # by function and arguments, then test
        self._summaries: list[tuple[str, bool, str]] = []

    def _driver(self, arguments: tuple[str, ...]) -> Driver:
        if arguments not in self._drivers:
            self._drivers[arguments] = Driver(arguments)
        return self._drivers[arguments]

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        settings: Settings | None = getattr(metafunc.function, SETTINGS, None)
        if settings is None:
            return
        node, config = metafunc.definition, self._config
        arguments = settings.arguments([node.path.parent, config.invocation_params.dir, config.rootpath])
        for flag in ("update-baseline", "accept-regressions"):
            if settings.baseline and config.getoption(f"--tracegrade-{flag}"):
                arguments.append(f"--{flag}")
        self._arguments[node.nodeid] = tuple(arguments)
        try:
            ids = self._driver(tuple(arguments)).case_ids
        except GateError:
            ids = []
        metafunc.parametrize("case", ids or [_UNREAD])

    @pytest.hookimpl(tryfirst=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> bool | None:
        if not hasattr(pyfuncitem.function, SETTINGS):
            return None
        function = f"{pyfuncitem.parent.nodeid if pyfuncitem.parent else ''}::{pyfuncitem.originalname}"
        arguments = self._arguments[function]
        try:
            result, text = self._check(pyfuncitem, arguments)
        except GateError as error:
            problem = str(error)
        else:
            pyfuncitem.stash[_RESULT] = {"function": function, "arguments": arguments, "result": result}
            _conclude(result, text, accepted="--accept-regressions" in arguments)
            return True
        pytest.fail(problem, pytrace=False)

    def _check(self, item: pytest.Function, arguments: tuple[str, ...]) -> tuple[Json, str]:
        driver = self._driver(arguments)
        if not driver.case_ids:
            raise GateError(f"{arguments[0]} has no cases")
        wanted = inspect.signature(item.obj).parameters
        fixtures = {name: value for name, value in item.funcargs.items() if name in wanted}
        tracebacks: list[str] = []

        def answer(case: Case, seconds: float) -> Json:
            try:
                return {"answer": self._runner.answer(lambda c: item.obj(**{**fixtures, "case": c}), case, seconds)}
            except (Exception, OutOfTime, SystemExit) as error:
                tracebacks.append("".join(traceback.format_exception(error, limit=-6, chain=False)))
                return {"error": f"{type(error).__name__}: {error}"}

        try:
            result, text = driver.check(str(fixtures["case"]), answer)
        except BaseException:  # such as pytest.skip, which leaves the gate waiting for an answer
            self._drivers.pop(arguments).close()
            raise
        return result, "\n\n".join([text, *tracebacks[:1]])

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any, Any]:
        report = yield
        if call.when == "call" and _RESULT in item.stash:
            report.tracegrade = item.stash[_RESULT]  # xdist carries a report's attributes to the controller
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if found := getattr(report, "tracegrade", None):
            key = (found["function"], tuple(found["arguments"]))
            self._results.setdefault(key, {})[report.nodeid] = found["result"]

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """Let the gate see all results together: some faults show only there, and the baseline is written once."""
        if hasattr(self._config, "workerinput"):
            return
        for (function, arguments), results in self._results.items():
            try:
                passed, summary = self._driver(arguments).report(list(results.values()))
                self._drivers.pop(arguments).close()
            except GateError as error:
                passed, summary = False, str(error)
            self._summaries.append((function, passed, summary))
            if not passed and session.exitstatus == pytest.ExitCode.OK:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for function, passed, summary in self._summaries:
            terminalreporter.section(f"tracegrade: {function}", red=not passed, green=passed)
            terminalreporter.write_line(summary)

    def pytest_unconfigure(self) -> None:
        for driver in self._drivers.values():
            driver.close()
        self._runner.close()


def _conclude(result: Json, text: str, accepted: bool) -> None:
    """End the test as the gate has decided: what blocks it fails, and a known failure is expected."""
    label = (result.get("change") or result["status"]).replace("_", " ")
    if result["blocking"] and not (accepted and result["status"] == "failed"):
        pytest.fail(f"{label}: {text}", pytrace=False)
    reason = f"{label}: {text.splitlines()[0]}"
    if result["status"] == "failed":
        pytest.xfail(reason)
    if result["status"] != "passed":
        pytest.skip(reason)
