"""A support agent on LangGraph, whose tools are the application's own functions."""

import json
import os
import urllib.request
from pathlib import Path

from langchain_core.messages import AnyMessage, SystemMessage
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

import tracegrade

PROMPT = (Path(__file__).parent.parent / "prompt.md").read_text()


def call_shop(name: str, order_id: str) -> str:
    body = json.dumps({"order_id": order_id}).encode()
    with urllib.request.urlopen(f"{os.environ['SHOP_URL']}/{name}", body) as response:
        return str(response.read().decode())


@tracegrade.tool
def get_order(order_id: str) -> str:
    """Look up an order."""
    return call_shop("get_order", order_id)


@tracegrade.tool
def cancel_order(order_id: str) -> str:
    """Cancel an order that has not shipped."""
    return call_shop("cancel_order", order_id)


@tracegrade.tool
def start_return(order_id: str) -> str:
    """Start the return of an order that has shipped."""
    return call_shop("start_return", order_id)


@tracegrade.tool
def track_parcel(order_id: str) -> str:
    """Say where an order's parcel is."""
    return call_shop("track_parcel", order_id)


TOOLS = [get_order, cancel_order, start_return, track_parcel]
model = ChatOpenAI(model="gpt-5-mini").bind_tools(TOOLS)


async def think(state: MessagesState) -> dict[str, list[AnyMessage]]:
    return {"messages": [await model.ainvoke([SystemMessage(PROMPT), *state["messages"]])]}


graph = (
    StateGraph(MessagesState)
    .add_node(think)
    .add_node("tools", ToolNode(TOOLS))
    .add_edge(START, "think")
    .add_conditional_edges("think", tools_condition)
    .add_edge("tools", "think")
    .compile()
)
