from graph_agent import graph

import tracegrade


@tracegrade.gate("../cases.jsonl", config="../tracegrade.yaml")
async def test_regressions(case):
    return (await graph.ainvoke({"messages": case.conversation}))["messages"][-1]
