"""A support agent with its own tool loop, on the OpenAI SDK."""

import os
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any

from openai import OpenAI

PROMPT = (Path(__file__).parent.parent / "prompt.md").read_text()


def call_shop(name: str, arguments: str) -> str:
    with urllib.request.urlopen(f"{os.environ['SHOP_URL']}/{name}", arguments.encode()) as response:
        return str(response.read().decode())


def answer(conversation: list[Any], tools: list[Any], call_tool: Callable[[str, str], str] = call_shop) -> str:
    messages: list[Any] = [{"role": "system", "content": PROMPT}, *conversation]
    with OpenAI() as client:
        while True:
            reply = client.chat.completions.create(model="gpt-5-mini", messages=messages, tools=tools)
            message = reply.choices[0].message
            if not message.tool_calls:
                return message.content or ""
            messages.append(message)
            for call in message.tool_calls:
                assert call.type == "function"
                result = call_tool(call.function.name, call.function.arguments)
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
