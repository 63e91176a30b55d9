"""The ferry desk, written with each SDK and framework. Each function returns one that answers a question."""

import asyncio
import json
import os
from collections.abc import Callable
from typing import Any

from scenario import AGENT, INSTRUCTIONS, RULES, SESSION, SUB_AGENT, SUB_INSTRUCTIONS, book, search_rules, timetable

Ask = Callable[[str, bool], str]  # takes the question, and whether to stream
Tool = Callable[..., str]
MODEL = "gpt-4.1-mini"
PARAMETERS = {"timetable": "port", "search_rules": "query", "book": "port", "ask_billing": "question"}
SCHEMAS = {
    name: {"type": "object", "properties": {p: {"type": "string"}}, "required": [p]} for name, p in PARAMETERS.items()
}


def tools_with(billing: Callable[[str], str]) -> list[Tool]:
    def ask_billing(question: str) -> str:
        """Ask the billing agent.

        Args:
            question: What to ask.
        """
        return billing(question)

    return [timetable, search_rules, book, ask_billing]


def run_tool(tools: list[Tool], name: str, arguments: dict[str, str]) -> str:
    try:
        return next(tool for tool in tools if tool.__name__ == name)(**arguments)
    except ValueError as error:
        return f"Error: {error}"


def openai() -> Ask:
    from openai import OpenAI

    return with_chat_completions(OpenAI().chat.completions.create, stream_options={"include_usage": True})


def with_chat_completions(create: Callable[..., Any], **streaming: object) -> Ask:
    offered = [
        {"type": "function", "function": {"name": name, "parameters": schema}} for name, schema in SCHEMAS.items()
    ]
    history: list[Any] = [{"role": "system", "content": INSTRUCTIONS}]

    def billing(question: str) -> str:
        messages = [{"role": "system", "content": SUB_INSTRUCTIONS}, {"role": "user", "content": question}]
        return create(model=MODEL, messages=messages).choices[0].message.content

    def complete(stream: bool) -> tuple[str, list[Any]]:
        if not stream:
            message = create(model=MODEL, messages=history, tools=offered).choices[0].message
            return message.content, message.tool_calls or []
        chunks = create(model=MODEL, messages=history, tools=offered, stream=True, **streaming)
        deltas = [choice.delta for chunk in chunks for choice in chunk.choices]
        return "".join(d.content or "" for d in deltas), [call for d in deltas for call in d.tool_calls or []]

    def ask(question: str, stream: bool) -> str:
        history.append({"role": "user", "content": question})
        while True:
            text, calls = complete(stream)
            if not calls:
                history.append({"role": "assistant", "content": text})
                return text
            history.append({"role": "assistant", "tool_calls": [call.model_dump(exclude={"index"}) for call in calls]})
            for call in calls:
                result = run_tool(tools_with(billing), call.function.name, json.loads(call.function.arguments))
                history.append({"role": "tool", "tool_call_id": call.id, "content": result})

    return ask


def anthropic() -> Ask:
    from anthropic import Anthropic

    client = Anthropic()
    settings = {"model": "claude-haiku-4-5", "max_tokens": 500}
    offered = [{"name": name, "input_schema": schema} for name, schema in SCHEMAS.items()]
    history: list[Any] = []

    def billing(question: str) -> str:
        return (
            client.messages.create(
                system=SUB_INSTRUCTIONS, messages=[{"role": "user", "content": question}], **settings
            )
            .content[0]
            .text
        )

    def complete(stream: bool) -> list[Any]:
        if not stream:
            return client.messages.create(system=INSTRUCTIONS, messages=history, tools=offered, **settings).content
        with client.messages.stream(system=INSTRUCTIONS, messages=history, tools=offered, **settings) as events:
            list(events)
            return events.get_final_message().content

    def ask(question: str, stream: bool) -> str:
        history.append({"role": "user", "content": question})
        while True:
            blocks = complete(stream)
            history.append({"role": "assistant", "content": blocks})
            if blocks[0].type == "text":
                return blocks[0].text
            results = [
                {"type": "tool_result", "tool_use_id": b.id, "content": run_tool(tools_with(billing), b.name, b.input)}
                for b in blocks
            ]
            history.append({"role": "user", "content": results})

    return ask


def agents() -> Ask:
    from agents import Agent, RunConfig, Runner, function_tool

    billing = Agent(name=SUB_AGENT, instructions=SUB_INSTRUCTIONS, model=MODEL)
    tools = [function_tool(tool) for tool in (timetable, search_rules, book)]
    desk = Agent(name=AGENT, instructions=INSTRUCTIONS, model=MODEL, tools=tools, handoffs=[billing])
    history: list[Any] = []

    async def ask(question: str, stream: bool) -> str:
        items, config = [*history, {"role": "user", "content": question}], RunConfig(group_id=SESSION)
        if stream:
            result = Runner.run_streamed(desk, items, run_config=config)
            async for _ in result.stream_events():
                pass
        else:
            result = await Runner.run(desk, items, run_config=config)
        history[:] = result.to_input_list()
        return result.final_output

    return blocking(ask)


def blocking(ask: Callable[[str, bool], Any]) -> Ask:
    loop = asyncio.new_event_loop()
    return lambda question, stream: loop.run_until_complete(ask(question, stream))


def langgraph() -> Ask:
    from langchain.agents import create_agent
    from langchain.agents.middleware import ToolRetryMiddleware
    from langchain_core.documents import Document
    from langchain_core.retrievers import BaseRetriever
    from langchain_core.tools import tool
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.memory import InMemorySaver
    from recorders import langchain_callbacks

    class Rules(BaseRetriever):
        def _get_relevant_documents(self, query: str) -> list[Document]:
            return [Document(rule) for rule in RULES]

    @tool
    def search_rules(query: str) -> str:
        """Search the rules of carriage."""
        return " ".join(d.page_content for d in Rules().invoke(query))

    model = ChatOpenAI(model=MODEL, stream_usage=True)
    billing = create_agent(model, system_prompt=SUB_INSTRUCTIONS, name=SUB_AGENT)
    ask_billing = tools_with(
        lambda question: billing.invoke({"messages": [("user", question)]})["messages"][-1].content
    )[-1]
    desk = create_agent(
        model,
        [timetable, search_rules, book, ask_billing],
        system_prompt=INSTRUCTIONS,
        name=AGENT,
        checkpointer=InMemorySaver(),
        middleware=[ToolRetryMiddleware(max_retries=0)],  # hands a tool's exception to the model
    )

    def ask(question: str, stream: bool) -> str:
        state, config = (
            {"messages": [("user", question)]},
            {"configurable": {"thread_id": SESSION}, "callbacks": langchain_callbacks},
        )
        if not stream:
            return desk.invoke(state, config)["messages"][-1].content
        list(desk.stream(state, config, stream_mode="messages"))
        return desk.get_state(config).values["messages"][-1].content

    return ask


def crewai() -> Ask:
    from crewai import LLM, Agent, Crew, Task
    from crewai.tools import tool

    def run(role: str, instructions: str, tools: list[Tool], question: str, stream: bool) -> str:
        llm = LLM(model=MODEL, stream=stream)
        agent = Agent(
            role=role, goal="Help passengers.", backstory=instructions, llm=llm, tools=[tool(t) for t in tools]
        )
        return (
            Crew(
                name=role,
                agents=[agent],
                tasks=[Task(description=question, expected_output="A short answer.", agent=agent)],
            )
            .kickoff()
            .raw
        )

    tools = tools_with(lambda question: run(SUB_AGENT, SUB_INSTRUCTIONS, [], question, False))
    return lambda question, stream: run(AGENT, INSTRUCTIONS, tools, question, stream)


def llamaindex() -> Ask:
    from llama_index.core.agent.workflow import FunctionAgent
    from llama_index.core.llms import ChatMessage
    from llama_index.core.retrievers import BaseRetriever
    from llama_index.core.schema import NodeWithScore, TextNode
    from llama_index.core.workflow import Context
    from llama_index.llms.openai import OpenAI

    class Rules(BaseRetriever):
        def _retrieve(self, query_bundle: object) -> list[NodeWithScore]:
            return [NodeWithScore(node=TextNode(text=rule), score=0.5) for rule in RULES]

    def search_rules(query: str) -> str:
        """Search the rules of carriage."""
        return " ".join(node.text for node in Rules().retrieve(query))

    llm = OpenAI(model=MODEL, additional_kwargs={"stream_options": {"include_usage": True}})
    ask_billing = tools_with(
        lambda question: llm.chat([ChatMessage(SUB_INSTRUCTIONS, role="system"), ChatMessage(question)]).message.content
    )[-1]
    desk = FunctionAgent(
        name=AGENT, system_prompt=INSTRUCTIONS, llm=llm, tools=[timetable, search_rules, book, ask_billing]
    )
    context = Context(desk)

    async def ask(question: str, stream: bool) -> str:
        desk.streaming = stream
        return str(await desk.run(question, ctx=context))

    return blocking(ask)


def pydanticai() -> Ask:
    from pydantic_ai import Agent, ModelRetry

    billing = Agent(f"openai-chat:{MODEL}", name=SUB_AGENT, instructions=SUB_INSTRUCTIONS)
    desk = Agent(f"openai-chat:{MODEL}", name=AGENT, instructions=INSTRUCTIONS, tools=[timetable, search_rules])
    history: list[Any] = []

    @desk.tool_plain(name="book")
    def book_or_retry(port: str) -> str:
        try:
            return book(port)
        except ValueError as error:
            raise ModelRetry(str(error)) from error

    @desk.tool_plain
    async def ask_billing(question: str) -> str:
        return (await billing.run(question)).output

    async def ask(question: str, stream: bool) -> str:
        if stream:
            async with desk.run_stream(question, message_history=history, conversation_id=SESSION) as streamed:
                return await streamed.get_output()
        result = await desk.run(question, conversation_id=SESSION)
        history[:] = result.all_messages()
        return result.output

    return blocking(ask)


def adk() -> Ask:
    from google.adk.agents import Agent, RunConfig
    from google.adk.agents.run_config import StreamingMode
    from google.adk.runners import InMemoryRunner
    from google.genai.types import Content, Part

    def report(tool: object, args: object, tool_context: object, error: Exception) -> dict[str, str]:
        return {"error": str(error)}

    settings = {"model": "gemini-2.5-flash", "on_tool_error_callback": report}
    billing = Agent(name=SUB_AGENT, instruction=SUB_INSTRUCTIONS, **settings)
    desk = Agent(
        name=AGENT, instruction=INSTRUCTIONS, tools=[timetable, search_rules, book], sub_agents=[billing], **settings
    )
    runner = InMemoryRunner(desk, app_name="ferries")
    runner.auto_create_session = True

    async def ask(question: str, stream: bool) -> str:
        config = RunConfig(streaming_mode=StreamingMode.SSE if stream else StreamingMode.NONE)
        message = Content(role="user", parts=[Part(text=question)])
        events = [
            e
            async for e in runner.run_async(
                user_id="passenger", session_id=SESSION, new_message=message, run_config=config
            )
        ]
        return events[-1].content.parts[0].text

    return blocking(ask)


def smolagents() -> Ask:
    from smolagents import OpenAIServerModel, ToolCallingAgent, tool

    settings = {"model": OpenAIServerModel(MODEL, api_base=os.environ["OPENAI_BASE_URL"]), "verbosity_level": -1}
    billing = ToolCallingAgent([], name=SUB_AGENT, instructions=SUB_INSTRUCTIONS, **settings)
    desk = ToolCallingAgent(
        [tool(t) for t in tools_with(billing.run)], name=AGENT, instructions=INSTRUCTIONS, **settings
    )

    def ask(question: str, stream: bool) -> str:
        desk.stream_outputs = stream
        return desk.run(question, reset=False)

    return ask


def strands() -> Ask:
    from strands import Agent, tool
    from strands.models.openai import OpenAIModel

    settings = {"model": OpenAIModel(model_id=MODEL), "callback_handler": None}
    billing = Agent(name=SUB_AGENT, system_prompt=SUB_INSTRUCTIONS, **settings)
    tools = [tool(t) for t in tools_with(lambda question: str(billing(question)).strip())]
    desk = Agent(
        name=AGENT, system_prompt=INSTRUCTIONS, tools=tools, trace_attributes={"session.id": SESSION}, **settings
    )
    return lambda question, _: str(desk(question)).strip()  # it always streams
