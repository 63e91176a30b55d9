from sdk_agent import answer

import tracegrade


@tracegrade.gate("../cases.jsonl", config="../tracegrade.yaml")
def test_regressions(case):
    return answer(case.conversation, tools=case.tools, call_tool=case.call)
