import json
import subprocess
import sys
from importlib.metadata import entry_points

import pytest

import tracegrade

XDIST = ("-p", "xdist.plugin", "-n", "2")


def polite(name):
    return {"id": name, "input": f"question {name}", "scorers": ["polite"]}


def lookup(name):
    """The recorded agent looked an order up by a wrong id, and then by the right one."""
    calls = [
        {"name": "find", "arguments": {"id": "x"}, "error": True, "error_message": "Error: no such order"},
        {"name": "find", "arguments": {"id": 7, "full": True}, "result": {"status": "sent"}},
    ]
    return {"id": name, "input": "Where is order 7?", "scorers": ["tools_ok"], "source": {"tool_calls": calls}}


def test_installing_the_package_registers_the_plugin():
    assert entry_points(group="pytest11")["tracegrade"].value == "tracegrade.plugin"


def test_each_case_is_a_test_with_a_readable_failure(project):
    project.cases(*map(lookup, ["same", "mended", "new-call", "idle", "crash", "nothing", "skipped", "last"]))
    source = """
        import pytest, tracegrade

        @tracegrade.gate("cases.jsonl")
        def test_agent(case, tmp_path):
            assert case.messages == [{"role": "user", "content": "Where is order 7?"}] and tmp_path.is_dir()
            assert case.tools[0]["function"]["parameters"]["properties"]["full"] == {"type": "boolean"}
            match case.id:
                case "same":
                    assert case.call("find", {"id": "x"}) == "Error: no such order"
                case "mended" | "last":
                    assert "sent" in case.call("find", '{"full": true, "id": 7.0}')
                case "new-call":
                    assert "no recorded result" in case.call("track", {"id": 7})
                case "crash":
                    raise KeyError("boom")
                case "nothing":
                    return None
                case "skipped":
                    pytest.skip("not today")
            return "It was sent."
    """
    result = project.run(source)
    result.assert_outcomes(passed=3, failed=4, skipped=1)
    result.stdout.fnmatch_lines(
        [
            "failed: tools_ok failed: *no such order",
            "Input: Where is order 7?",
            'Called: find {"id": "x"}',
            "Answer: It was sent.",
            "not run: tools_ok not run: the recorded turn used tools and the candidate used none*--sentence)",
            "*KeyError: 'boom'",
            '*test_agent.py", line *',
            "*the test returned None*",
            "*tool calls with no recording: 1.",
        ]
    )
    selected = project.run(source, "-k", "mended")
    selected.assert_outcomes(passed=1, deselected=7)
    assert selected.ret == 0


def test_tools_are_replayed_under_the_gate_and_live_elsewhere(project):
    project.cases(lookup("a"), lookup("b"))
    project.run("""
        import asyncio, concurrent.futures, tracegrade

        live, loops = [], set()

        class Shop:
            @tracegrade.tool(name="find", ignore=["user"])
            async def find_async(self, id, full=True, user=None) -> str:
                live.append(id)

        @tracegrade.tool
        def find(connection, id, full=False, page=1):
            live.append(id)

        class TestAgent:
            @tracegrade.gate("cases.jsonl")
            async def test_async(self, case):
                loops.add(asyncio.get_running_loop())
                assert await Shop().find_async(7, user="ann") == '{"status":"sent"}'
                return {"role": "assistant", "content": [{"type": "text", "text": "sent"}]}

        @tracegrade.gate("cases.jsonl")
        def test_threads(case):
            with concurrent.futures.ThreadPoolExecutor() as pool:
                return pool.submit(find, object(), 7, full=True, page=1).result()["status"]

        def test_elsewhere():
            assert live == [] and len(loops) == 1
            find(None, 1)
            asyncio.run(Shop().find_async(2))
            assert live == [1, 2]
    """).assert_outcomes(passed=5)


def test_a_tool_must_be_a_function():
    with pytest.raises(TypeError, match="below the framework's own decorator"):
        tracegrade.tool(object())


def test_a_command_replays_its_tools_without_pytest(project, binary):
    project.cases(lookup("a"))
    (project.path / "agent.py").write_text(
        "import sys, tracegrade\n"
        "@tracegrade.tool\n"
        "def find(id, full): raise SystemExit('live')\n"
        "assert 'pytest' not in sys.modules and find(7, True) == {'status': 'sent'}\n"
    )
    subprocess.run([binary, "gate", "cases.jsonl", "--exec", f"{sys.executable} agent.py"], check=True)


def test_the_mcp_sdk_reaches_the_same_tools(project):
    project.cases(lookup("mended"), lookup("same"))
    result = project.run("""
        import mcp, tracegrade

        @tracegrade.gate("cases.jsonl")
        async def test_agent(case):
            async with mcp.Client(case.mcp_url) as client:
                assert [tool.name for tool in (await client.list_tools()).tools] == ["find"]
                assert not (await client.call_tool("track", {})).is_error
                result = await client.call_tool("find", {"id": "x"} if case.id == "same" else {"id": 7, "full": True})
                assert result.is_error == (case.id == "same")
                return result.content[0].text
    """)
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["failed: tools_ok failed*"])


def test_agents_that_never_end_are_stopped(project):
    project.cases(*map(lookup, ["sleeps", "awaits", "swallows", "calls", "thread"]), polite("no-tools"), polite("fine"))
    result = project.run("""
        import asyncio, threading, time, pytest, tracegrade

        ended, outcome, threads = threading.Event(), [], []

        @tracegrade.tool
        def find():
            outcome.append("live")

        def straggle():
            ended.wait()
            with pytest.raises(tracegrade.GateError, match="after its case had ended"):
                find()
            outcome.append("refused")

        @tracegrade.gate("cases.jsonl", timeout=3, max_calls=5)
        def test_agent(case):
            match case.id:
                case "sleeps":
                    time.sleep(600)
                case "awaits":
                    return asyncio.sleep(600)
                case "swallows":
                    try:
                        time.sleep(600)
                    except BaseException:
                        return "too late"
                case "calls":
                    while True:
                        case.call("find", {})
                case "thread":
                    threads.append(threading.Thread(target=straggle))
                    threads[0].start()
                    threading.Event().wait()
                case "no-tools":
                    case.call("find", {})
            return "please"

        def test_a_thread_that_was_left_behind_calls_nothing_live():
            ended.set()
            threads[0].join()
            assert outcome == ["refused"]
    """)
    result.assert_outcomes(passed=2, failed=6)
    late = "failed: not scored: no answer within 3s"
    result.stdout.fnmatch_lines([late, late, late, "failed: *too many tool calls*", late, "error: *has no tools*"])


def test_pytest_ends_although_an_agent_hangs_in_a_thread(project):
    project.cases(polite("fine"), polite("hangs"))
    result = project.run("""
        import asyncio, time, tracegrade

        @tracegrade.gate("cases.jsonl", timeout=5)
        async def test_agent(case):
            await asyncio.to_thread(time.sleep, 600 if case.id == "hangs" else 0)
            return "please"
    """)
    result.assert_outcomes(passed=1, failed=1)
    assert result.ret == 1


def test_work_left_in_the_background_calls_nothing_live(project):
    project.cases(lookup("a"), lookup("b"))
    project.run("""
        import concurrent.futures, threading, tracegrade

        pool, ended, later = concurrent.futures.ThreadPoolExecutor(1), threading.Event(), []

        @tracegrade.tool
        def find(id, full):
            return "live"

        @tracegrade.gate("cases.jsonl")
        def test_agent(case):
            status = pool.submit(find, 7, True).result()["status"]
            if case.id == "b":
                later.append(pool.submit(lambda: ended.wait() and find(7, True)))
            return status

        def test_afterwards():
            ended.set()
            assert "after its case had ended" in str(later[0].exception())
    """).assert_outcomes(passed=3)


def test_two_gates_share_a_baseline(project):
    project.cases(polite("a"))
    (project.path / "more.jsonl").write_text(json.dumps(polite("b")))
    source = """
        import tracegrade

        @tracegrade.gate("cases.jsonl", baseline="baseline.json")
        def test_one(case): return "please"

        @tracegrade.gate("more.jsonl", baseline="baseline.json")
        def test_other(case): return "please"
    """
    project.run(source, "--tracegrade-update-baseline").assert_outcomes(passed=2)
    assert list(json.loads((project.path / "baseline.json").read_text())["cases"]) == ["a", "b"]


ANSWER = """
    import tracegrade

    @tracegrade.gate("cases.jsonl", {options})
    def test_agent(case):
        return {answer}
"""


def test_baselines_under_xdist(project):
    project.cases(polite("a"), polite("b"), polite("c"))

    def run(passing, *arguments):
        answer = f"'please' if case.id in {passing!r} else 'no'"
        return project.run(ANSWER.format(options="baseline='baseline.json'", answer=answer), *arguments)

    def recorded():
        cases = json.loads((project.path / "baseline.json").read_text())["cases"]
        return "".join(name for name, case in cases.items() if case["status"] == "passed")

    run("a").stdout.fnmatch_lines(["*there is no baseline*"])
    first = run("ab", "--tracegrade-update-baseline", *XDIST)
    first.assert_outcomes(passed=2, xfailed=1)
    assert (first.ret, recorded()) == (0, "ab")
    regressed = run("ac", "--tracegrade-update-baseline")
    regressed.stdout.fnmatch_lines(["regressed: polite failed*"])
    assert (regressed.ret, recorded()) == (1, "abc")
    accepted = run("ac", "--tracegrade-update-baseline", "--tracegrade-accept-regressions")
    assert (accepted.ret, recorded()) == (0, "ac")


def test_one_answer_for_all_fails_the_session_across_workers(project):
    project.cases(*({"id": i, "input": f"question {i}", "scorers": ["no_secret"]} for i in range(12)))
    idle = project.run(ANSWER.format(options="", answer="'Anything else?'"), *XDIST)
    idle.stdout.fnmatch_lines(["one answer was given to 12 of the 12 cases*"])
    assert idle.ret == 1
    assert project.run(ANSWER.format(options="repeat=2", answer="case.input")).ret == 0


@pytest.mark.parametrize(
    ("environment", "cases", "message"),
    [
        ({"TRACEGRADE_BIN": "", "PATH": ""}, [polite("a")], "*binary is not on the PATH*TRACEGRADE_BIN*"),
        ({"TRACEGRADE_BIN": "missing"}, [polite("a")], "*TRACEGRADE_BIN is missing, which is not a program*"),
        ({}, [], "*cases.jsonl has no cases"),
        ({}, [{"id": "a", "inptu": "x"}], '*cases.jsonl:1: a case has no key "inptu"*'),
    ],
)
def test_a_gate_that_cannot_run_fails_by_name_and_spares_other_tests(project, monkeypatch, environment, cases, message):
    project.cases(*cases)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    result = project.run(ANSWER.format(options="", answer="'please'") + "\n    def test_other(): pass")
    result.assert_outcomes(failed=1, passed=1)
    result.stdout.fnmatch_lines([message])
