import dataclasses
from collections.abc import Mapping
from typing import Any

from . import _replay


@dataclasses.dataclass(frozen=True)
class Case:
    """One regression case, with made-up values in place of redacted ones."""

    id: str
    input: str
    """The user's last message."""
    messages: list[Any] = dataclasses.field(repr=False)
    """The conversation up to that message, with the recorded system prompt, as Chat Completions takes it."""
    tools: list[Any] = dataclasses.field(repr=False)
    """The tools' definitions, as Chat Completions takes them."""
    raw: dict[str, Any] = dataclasses.field(repr=False)
    """The whole case as its file has it, with its documents, tags and metadata."""
    tools_url: str = dataclasses.field(repr=False)
    mcp_url: str = dataclasses.field(repr=False)
    """An MCP server with the same tools as `call`."""
    otlp_endpoint: str = dataclasses.field(repr=False)
    """Where to export spans, for scorers of cost and latency."""
    traceparent: str = dataclasses.field(repr=False)

    @property
    def conversation(self) -> list[Any]:
        """The messages without the recorded system prompt, for an agent that adds its own."""
        return [message for message in self.messages if message["role"] != "system"]

    def call(self, name: str, arguments: Mapping[str, object] | str | None = None) -> str:
        """Return a tool's recorded result, or the message of its recorded error. Nothing live is called.

        The arguments may be the JSON text that a model wrote. A call that has no recording gets a result
        that says so. GateError is raised if the case has no tools, or the agent has made too many calls.
        """
        return _replay.call(self.tools_url, name, arguments)
