"""The ferry desk, written with further SDKs and frameworks. Each function returns one that answers a question."""

import asyncio
import os
from typing import Any

from apps import MODEL, SCHEMAS, Ask, run_tool, tools_with, with_chat_completions
from scenario import AGENT, INSTRUCTIONS, SESSION, SUB_AGENT, SUB_INSTRUCTIONS


def litellm() -> Ask:
    from litellm import completion

    return with_chat_completions(completion, stream_options={"include_usage": True})


def groq() -> Ask:
    from groq import Groq

    return with_chat_completions(Groq(api_key="none", base_url=os.environ["CAPTURE_PROVIDER"]).chat.completions.create)


def gemini() -> Ask:
    from google import genai
    from google.genai.types import Content, Part

    client, model = genai.Client(), "gemini-2.5-flash"
    offered = [{"name": name, "parameters_json_schema": schema} for name, schema in SCHEMAS.items()]
    config = {"system_instruction": INSTRUCTIONS, "tools": [{"function_declarations": offered}]}
    history: list[Any] = []

    def billing(question: str) -> str:
        instructed = {"system_instruction": SUB_INSTRUCTIONS}
        return client.models.generate_content(model=model, contents=question, config=instructed).text

    def ask(question: str, stream: bool) -> str:
        history.append(Content(role="user", parts=[Part(text=question)]))
        while True:
            request = {"model": model, "contents": list(history), "config": config}
            generate = client.models.generate_content_stream if stream else client.models.generate_content
            parts = [part for r in (generate(**request) if stream else [generate(**request)]) for part in r.parts or []]
            if not (calls := [part.function_call for part in parts if part.function_call]):
                text = "".join(part.text or "" for part in parts)
                history.append(Content(role="model", parts=[Part(text=text)]))
                return text
            results = [
                Part.from_function_response(
                    name=c.name, response={"result": run_tool(tools_with(billing), c.name, c.args)}
                )
                for c in calls
            ]
            history.extend([Content(role="model", parts=parts), Content(role="user", parts=results)])

    return ask


def agno() -> Ask:
    from agno.agent import Agent
    from agno.db.in_memory import InMemoryDb
    from agno.models.openai import OpenAIChat

    billing = Agent(name=SUB_AGENT, instructions=SUB_INSTRUCTIONS, model=OpenAIChat(id=MODEL), telemetry=False)
    desk = Agent(
        name=AGENT,
        instructions=INSTRUCTIONS,
        model=OpenAIChat(id=MODEL),
        tools=tools_with(lambda question: billing.run(question).content),
        db=InMemoryDb(),
        add_history_to_context=True,
        telemetry=False,
    )

    def ask(question: str, stream: bool) -> str:
        if stream:
            events = desk.run(question, stream=True, session_id=SESSION)
            return "".join(e.content or "" for e in events if e.event == "RunContent")
        return desk.run(question, session_id=SESSION).content

    return ask


def autogen() -> Ask:
    from autogen_agentchat.agents import AssistantAgent
    from autogen_ext.models.openai import OpenAIChatCompletionClient

    async def ask_billing(question: str) -> str:
        """Ask the billing agent."""
        billing = AssistantAgent(SUB_AGENT, OpenAIChatCompletionClient(model=MODEL), system_message=SUB_INSTRUCTIONS)
        return (await billing.run(task=question)).messages[-1].content

    state: dict[str, Any] = {}

    async def ask(question: str, stream: bool) -> str:
        usage = {"stream_options": {"include_usage": True}} if stream else {}
        desk = AssistantAgent(
            AGENT,
            OpenAIChatCompletionClient(model=MODEL, **usage),
            tools=[*tools_with(str)[:-1], ask_billing],
            system_message=INSTRUCTIONS,
            max_tool_iterations=9,
            model_client_stream=stream,
        )
        if state:
            await desk.load_state(state)
        result = await desk.run(task=question)
        state.update(await desk.save_state())
        return result.messages[-1].content

    return lambda question, stream: asyncio.run(ask(question, stream))


def haystack() -> Ask:
    from haystack import Pipeline
    from haystack.components.agents import Agent
    from haystack.components.generators.chat import OpenAIChatGenerator
    from haystack.dataclasses import ChatMessage
    from haystack.tools import create_tool_from_function

    def billing(question: str) -> str:
        messages = [ChatMessage.from_system(SUB_INSTRUCTIONS), ChatMessage.from_user(question)]
        return OpenAIChatGenerator(model=MODEL).run(messages=messages)["replies"][0].text

    tools = [create_tool_from_function(tool) for tool in tools_with(billing)]
    history: list[Any] = [ChatMessage.from_system(INSTRUCTIONS)]

    def ask(question: str, stream: bool) -> str:
        pipeline, callback = Pipeline(), (lambda chunk: None) if stream else None
        pipeline.add_component(AGENT, Agent(chat_generator=OpenAIChatGenerator(model=MODEL), tools=tools))
        inputs = {"messages": [*history, ChatMessage.from_user(question)], "streaming_callback": callback}
        history[:] = pipeline.run({AGENT: inputs})[AGENT]["messages"]
        return history[-1].text

    return ask


def agentframework() -> Ask:
    from agent_framework import Agent
    from agent_framework.openai import OpenAIChatCompletionClient

    loop, client = asyncio.new_event_loop(), OpenAIChatCompletionClient(model=MODEL)

    async def ask_billing(question: str) -> str:
        """Ask the billing agent."""
        return (await Agent(client, name=SUB_AGENT, instructions=SUB_INSTRUCTIONS).run(question)).text

    desk = Agent(client, name=AGENT, instructions=INSTRUCTIONS, tools=[*tools_with(str)[:-1], ask_billing])
    session = desk.create_session()

    async def ask(question: str, stream: bool) -> str:
        if stream:
            return "".join([update.text async for update in desk.run(question, session=session, stream=True)])
        return (await desk.run(question, session=session)).text

    return lambda question, stream: loop.run_until_complete(ask(question, stream))
