"""A scripted model behind the APIs of OpenAI, Anthropic and Gemini. It keeps the true values of each turn."""

import json
from dataclasses import dataclass, field
from typing import Any

import scenario

Json = dict[str, Any]

# Each call takes these tokens. The input includes the cached ones, and the output the reasoning.
INPUT, CACHED, OUTPUT, REASONING = 1000, 200, 100, 40
# List prices in US dollars a million tokens: input, cached input and output.
PRICES = {"gpt-4.1-mini": (0.4, 0.1, 1.6), "claude-haiku-4-5": (1, 0.1, 5), "gemini-2.5-flash": (0.3, 0.03, 2.5)}


@dataclass
class Call:
    id: str
    name: str
    arguments: dict[str, str]


@dataclass
class Response:
    number: int
    model: str
    text: str
    calls: list[Call]

    def chunks(self) -> list[str]:
        return [self.text[i : i + 16] for i in range(0, len(self.text), 16)]


@dataclass
class Provider:
    """Gives the scenario's replies in order, whatever it is asked."""

    turns: list[list[Response]] = field(default_factory=list)
    left: list[scenario.Reply] = field(default_factory=list)

    def respond(self, path: str, request: Json) -> Json | list[Json]:
        """Return the response's body, or the events of a stream."""
        model = next(name for name in PRICES if name in request.get("model", path))
        response = self.next_response(model, json.dumps(request.get("tools", [])))
        stream = bool(request.get("stream")) or "stream" in path
        if path.endswith("/chat/completions"):
            return as_groq(chat(response, stream)) if path.startswith("/openai/") else chat(response, stream)
        if path.endswith("/responses"):
            return responses(response, stream, request)
        return anthropic(response, stream) if "/messages" in path else gemini(response, stream)

    def next_response(self, model: str, tools: str) -> Response:
        if not self.left:
            self.left = list(scenario.REPLIES[len(self.turns)])
            self.turns.append([])
        reply = self.left.pop(0)
        if reply.text and '"final_answer"' in tools:  # smolagents answers through a tool
            reply = scenario.Reply(calls=[("final_answer", {"answer": reply.text})])
        elif reply.calls and reply.calls[0][0] == "ask_billing" and "transfer_to_" in tools:
            handoff = (
                ("transfer_to_agent", {"agent_name": "billing"})
                if "transfer_to_agent" in tools
                else ("transfer_to_billing", {})
            )
            reply, self.left = scenario.Reply(calls=[handoff]), self.left[1:]
        number = sum(map(len, self.turns)) + 1
        calls = [Call(f"call_{number}_{i}", *call) for i, call in enumerate(reply.calls)]
        self.turns[-1].append(Response(number, model, reply.text, calls))
        return self.turns[-1][-1]

    def truth(self) -> list[Json]:
        """Return what each turn's trace should say."""
        return [true_values(i, turn) for i, turn in enumerate(self.turns)]


def true_values(turn: int, responses: list[Response]) -> Json:
    n, (fresh, cached, output) = len(responses), PRICES[responses[0].model]
    results = {"search_rules": scenario.RULES[0], "ask_billing": scenario.SUB_ANSWER}
    calls = []
    for call in (call for response in responses for call in response.calls):
        result = scenario.timetable(**call.arguments) if call.name == "timetable" else results.get(call.name, "")
        calls.append(
            {"name": call.name, "arguments": call.arguments, "result_has": result, "error": call.name == "book"}
        )
    return {
        "input": scenario.QUESTIONS[turn],
        "output": scenario.ANSWERS[turn],
        "session_id": scenario.SESSION,
        "agent": scenario.AGENT,
        "tool_calls": calls,
        "model_calls": n,
        "input_tokens": n * INPUT,
        "output_tokens": n * OUTPUT,
        "cost_usd": round(n * ((INPUT - CACHED) * fresh + CACHED * cached + OUTPUT * output) / 1e6, 9),
    }


def chat(r: Response, stream: bool) -> Json | list[Json]:
    calls = [
        {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": json.dumps(c.arguments)}}
        for c in r.calls
    ]
    head = {"id": f"chatcmpl-{r.number}", "created": 1767225600, "model": r.model}
    finish = "tool_calls" if calls else "stop"
    usage = {
        "prompt_tokens": INPUT,
        "completion_tokens": OUTPUT,
        "total_tokens": INPUT + OUTPUT,
        "prompt_tokens_details": {"cached_tokens": CACHED},
        "completion_tokens_details": {"reasoning_tokens": REASONING},
    }
    if not stream:
        message = {"role": "assistant", "content": r.text or None} | ({"tool_calls": calls} if calls else {})
        return head | {
            "object": "chat.completion",
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": usage,
        }
    deltas: list[Json] = [{"role": "assistant", "content": ""}]
    deltas += [{"content": text} for text in r.chunks()] + [
        {"tool_calls": [c | {"index": i}]} for i, c in enumerate(calls)
    ]
    choices = [{"index": 0, "delta": d, "finish_reason": None} for d in deltas] + [
        {"index": 0, "delta": {}, "finish_reason": finish}
    ]
    head["object"] = "chat.completion.chunk"
    return [head | {"choices": [c]} for c in choices] + [head | {"choices": [], "usage": usage}]


def as_groq(answer: Json | list[Json]) -> Json | list[Json]:
    """Move a stream's counts to where Groq has them: in its last choice's chunk, under a key of its own."""
    if isinstance(answer, dict):
        return answer
    return [*answer[:-2], answer[-2] | {"x_groq": {"usage": answer[-1]["usage"]}}]


def responses(r: Response, stream: bool, request: Json) -> Json | list[Json]:
    items: list[Json] = [
        {
            "type": "function_call",
            "id": "fc" + c.id[4:],
            "call_id": c.id,
            "name": c.name,
            "arguments": json.dumps(c.arguments),
            "status": "completed",
        }
        for c in r.calls
    ]
    if r.text:
        content = [{"type": "output_text", "text": r.text, "annotations": []}]
        items = [
            {"type": "message", "id": f"msg_{r.number}", "role": "assistant", "status": "completed", "content": content}
        ]
    usage = {
        "input_tokens": INPUT,
        "output_tokens": OUTPUT,
        "total_tokens": INPUT + OUTPUT,
        "input_tokens_details": {"cached_tokens": CACHED, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": REASONING},
    }
    body = {
        "id": f"resp_{r.number}",
        "object": "response",
        "created_at": 1767225600,
        "model": r.model,
        "status": "completed",
    }
    body |= {
        "instructions": request.get("instructions"),
        "tools": request.get("tools", []),
        "tool_choice": "auto",
        "parallel_tool_calls": True,
    }
    body |= {"output": items, "usage": usage}
    if not stream:
        return body
    events: list[Json] = [
        {"type": "response.created", "response": body | {"status": "in_progress", "output": [], "usage": None}}
    ]
    for i, item in enumerate(items):
        events.append({"type": "response.output_item.added", "output_index": i, "item": item})
        place = {"item_id": item["id"], "output_index": i, "content_index": 0, "logprobs": []}
        events += [{"type": "response.output_text.delta", "delta": text} | place for text in r.chunks()]
        events.append({"type": "response.output_item.done", "output_index": i, "item": item})
    events.append({"type": "response.completed", "response": body})
    return [event | {"sequence_number": i} for i, event in enumerate(events)]


def anthropic(r: Response, stream: bool) -> Json | list[Json]:
    blocks: list[Json] = [{"type": "tool_use", "id": c.id, "name": c.name, "input": c.arguments} for c in r.calls]
    usage = {
        "input_tokens": INPUT - CACHED,
        "cache_read_input_tokens": CACHED,
        "cache_creation_input_tokens": 0,
        "output_tokens": OUTPUT,
    }
    stop = {"stop_reason": "tool_use" if r.calls else "end_turn", "stop_sequence": None}
    head = {"id": f"msg_{r.number}", "type": "message", "role": "assistant", "model": r.model}
    if not stream:
        return head | stop | {"content": blocks or [{"type": "text", "text": r.text}], "usage": usage}
    streamed = [
        (b | {"input": {}}, [{"type": "input_json_delta", "partial_json": json.dumps(b["input"])}]) for b in blocks
    ]
    streamed = streamed or [
        ({"type": "text", "text": ""}, [{"type": "text_delta", "text": text} for text in r.chunks()])
    ]
    events: list[Json] = [
        {"type": "message_start", "message": head | {"content": [], "usage": usage | {"output_tokens": 1}}}
    ]
    for i, (block, deltas) in enumerate(streamed):
        events.append({"type": "content_block_start", "index": i, "content_block": block})
        events += [{"type": "content_block_delta", "index": i, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": i})
    return [*events, {"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]


def gemini(r: Response, stream: bool) -> Json | list[Json]:
    def body(parts: list[Json], last: bool) -> Json:
        usage = {
            "promptTokenCount": INPUT,
            "cachedContentTokenCount": CACHED,
            "candidatesTokenCount": OUTPUT - REASONING,
            "thoughtsTokenCount": REASONING,
            "totalTokenCount": INPUT + OUTPUT,
        }
        candidate = {"content": {"role": "model", "parts": parts}} | ({"finishReason": "STOP"} if last else {})
        return {"candidates": [candidate], "modelVersion": r.model, "responseId": f"r{r.number}"} | (
            {"usageMetadata": usage} if last else {}
        )

    calls = [{"functionCall": {"name": c.name, "args": c.arguments}} for c in r.calls]
    if not stream:
        return body(calls or [{"text": r.text}], True)
    pieces = [calls] if calls else [[{"text": text}] for text in r.chunks()]
    return [body(parts, i == len(pieces) - 1) for i, parts in enumerate(pieces)]
