"""The set-ups of docs/sending-traces.md. Each function instruments an app, and returns how to call it for one turn."""

import importlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from scenario import AGENT, SESSION

Ask = Callable[[str, bool], str]
Turn = Callable[[Ask, str, bool], str]
# These record calls, and leave the run's span to the application.
SDKS = ("openai", "anthropic", "gemini", "groq", "litellm")
langchain_callbacks: list[Any] = []


def service() -> tuple[str, str]:
    """Return the address and the token of what receives the traces."""
    return os.environ["CAPTURE_ENDPOINT"], os.environ["CAPTURE_TOKEN"]


def export_by_environment() -> None:
    url, token = service()
    os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"] = url
    os.environ["OTEL_EXPORTER_OTLP_HEADERS"] = f"Authorization=Bearer%20{token}"
    os.environ["OTEL_EXPORTER_OTLP_PROTOCOL"] = "http/protobuf"


def start_sdk() -> None:
    from opentelemetry import _logs, trace
    from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk._logs import LoggerProvider
    from opentelemetry.sdk._logs.export import BatchLogRecordProcessor
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    export_by_environment()
    traces, logs = TracerProvider(), LoggerProvider()
    traces.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    logs.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))
    trace.set_tracer_provider(traces)
    _logs.set_logger_provider(logs)


def instrument(module: str) -> None:
    names = vars(importlib.import_module(module))
    next(
        c for name, c in names.items() if name.endswith("Instrumentor") and c.__module__.startswith(module)
    )().instrument()


def directly(ask: Ask, question: str, stream: bool) -> str:
    return ask(question, stream)


def in_a_span(ask: Ask, question: str, stream: bool) -> str:
    from opentelemetry import trace

    attributes = {"gen_ai.conversation.id": SESSION, "gen_ai.agent.name": AGENT}
    with trace.get_tracer("ferries").start_as_current_span("answer", attributes=attributes):
        return ask(question, stream)


def decorated(decorator: Callable[[Any], Any]) -> Turn:
    def turn(ask: Ask, question: str, stream: bool) -> str:
        def desk(question: str) -> str:
            return ask(question, stream)

        return decorator(desk)(question)

    return turn


def within(context: Callable[[], Any], inner: Turn) -> Turn:
    def turn(ask: Ask, question: str, stream: bool) -> str:
        with context():
            return inner(ask, question, stream)

    return turn


def one_trace(inner: Turn) -> Turn:
    """Put a span around the run. LangChain's spans are never current, so the client's would each start a trace."""
    from opentelemetry import trace

    return within(lambda: trace.get_tracer("ferries").start_as_current_span("answer"), inner)


def builtin(app: str) -> Turn:
    """Use the spans that the framework writes by itself."""
    if app == "adk":
        os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "SPAN_ONLY"
    if app == "anthropic":
        os.environ["ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE"] = "content"
    start_sdk()
    if app == "agentframework":
        importlib.import_module("agent_framework.observability").enable_instrumentation(enable_sensitive_data=True)
    if app == "autogen":  # it records agents and tools, and leaves the calls to the client's instrumentation
        instrument("openinference.instrumentation.openai")
    if app == "pydanticai":
        from pydantic_ai import Agent

        Agent.instrument_all()
    return in_a_span if app in (*SDKS, "agentframework", "autogen") else directly


def openinference(app: str, *more: str) -> Turn:
    from openinference.instrumentation import using_session

    start_sdk()
    modules = {"agents": "openai_agents", "langgraph": "langchain", "llamaindex": "llama_index", "adk": "google_adk"}
    modules |= {"gemini": "google_genai", "autogen": "autogen_agentchat"}
    for name in (app, *more):
        instrument("openinference.instrumentation." + modules.get(name, name))
    return within(lambda: using_session(SESSION), in_a_span if app in (*SDKS, "llamaindex", "haystack") else directly)


def twice(app: str) -> Turn:
    """Record each call with OpenInference's packages for both the framework and the client."""
    turn = openinference(app, "openai")
    return one_trace(turn) if app == "langgraph" else turn


def mixed(app: str) -> Turn:
    """Record each call with both OpenInference and OpenLLMetry."""
    turn = openinference(app)
    instrument("opentelemetry.instrumentation.openai")
    return one_trace(turn) if app == "langgraph" else turn


def openllmetry(app: str) -> Turn:
    from traceloop.sdk import Traceloop
    from traceloop.sdk.decorators import workflow

    os.environ["TRACELOOP_BASE_URL"], os.environ["TRACELOOP_API_KEY"] = service()
    Traceloop.init(app_name="ferries", telemetry_enabled=False)
    Traceloop.set_association_properties({"session_id": SESSION})
    return decorated(workflow(name=AGENT)) if app in (*SDKS, "llamaindex", "agno") else directly


def otel(app: str) -> Turn:
    os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "SPAN_ONLY"
    start_sdk()
    instrument(
        "opentelemetry.instrumentation.genai." + {"agents": "openai_agents", "langgraph": "langchain"}.get(app, app)
    )
    if app == "agents":  # its package records agents and tools, and leaves the calls to the client's
        instrument("opentelemetry.instrumentation.genai.openai")
    return directly if app == "langgraph" else in_a_span


def openlit(app: str) -> Turn:
    import openlit

    Path("prices.json").write_text("{}")  # or it would download its own
    start_sdk()
    openlit.init(pricing_json="prices.json", disable_metrics=True)
    return in_a_span


def logfire(app: str) -> Turn:
    import logfire

    export_by_environment()
    logfire.configure(send_to_logfire=False, console=False)
    getattr(logfire, "instrument_" + {"agents": "openai_agents", "pydanticai": "pydantic_ai"}.get(app, app))()
    return directly if app == "pydanticai" else in_a_span


def langfuse(app: str) -> Turn:
    os.environ["LANGFUSE_BASE_URL"], os.environ["LANGFUSE_SECRET_KEY"] = service()
    os.environ["LANGFUSE_PUBLIC_KEY"] = "any"
    from langfuse import observe, propagate_attributes

    if app == "langgraph":
        from langfuse.langchain import CallbackHandler

        langchain_callbacks.append(CallbackHandler())
    else:
        importlib.import_module("langfuse.openai")
    return within(lambda: propagate_attributes(session_id=SESSION), decorated(observe) if app in SDKS else directly)


def langsmith(app: str) -> Turn:
    os.environ.update(
        LANGSMITH_TRACING="true", LANGSMITH_TRACING_MODE="otel", LANGSMITH_ENDPOINT=os.environ["CAPTURE_PROVIDER"]
    )
    os.environ["ANTHROPIC_OPEN_TELEMETRY"] = "false"
    start_sdk()
    import langsmith
    from langsmith import wrappers

    def turn(ask: Ask, question: str, stream: bool) -> str:
        inner = decorated(langsmith.traceable(metadata={"thread_id": SESSION})) if app in SDKS else directly
        answer = inner(ask, question, stream)
        langsmith.run_trees.get_cached_client().flush()
        return answer

    if app in SDKS:
        sdk = importlib.import_module("google.genai" if app == "gemini" else app)
        name = {"openai": "OpenAI", "anthropic": "Anthropic", "gemini": "Client"}[app]
        client = getattr(wrappers, "wrap_" + app)(getattr(sdk, name)())
        setattr(sdk, name, lambda: client)
    return turn


def mlflow(app: str) -> Turn:
    url, token = service()
    os.environ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"] = url + "/v1/traces"
    os.environ["OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"] = "http/protobuf"
    os.environ["OTEL_EXPORTER_OTLP_HEADERS"] = f"Authorization=Bearer%20{token}"
    import mlflow

    flavors = {"agents": "openai", "langgraph": "langchain", "llamaindex": "llama_index", "pydanticai": "pydantic_ai"}
    importlib.import_module("mlflow." + flavors.get(app, app)).autolog()
    if app in ("crewai", "smolagents"):  # these record no model calls
        importlib.import_module("mlflow.openai").autolog()
    return decorated(mlflow.trace(attributes={"session.id": SESSION}))
