"""Writes the files in this folder, by running one scripted agent under each tool and exporting it.

    pip install openai opentelemetry-sdk opentelemetry-exporter-otlp-proto-http opentelemetry-exporter-zipkin-json \
        openinference-instrumentation-openai arize-phoenix mlflow langsmith langfuse
    python make.py sdk        # or jaeger, phoenix, mlflow, langsmith, langfuse

`jaeger` needs jaeger-all-in-one on the PATH. Everything listens and sends on loopback only.
"""

import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

os.environ |= {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "PHOENIX_TELEMETRY_ENABLED": "false",
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    "DO_NOT_TRACK": "true",
}

from openai import OpenAI  # noqa: E402

QUESTION, ANSWER = "What is the weather in Oslo and Bergen?", "It is 4 °C in Oslo. Bergen did not answer."
posted: list[tuple[str, bytes]] = []


class Provider(BaseHTTPRequestHandler):
    """Plays the model, and keeps what an SDK posts to its own service."""

    def do_GET(self) -> None:
        self.reply({})

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if not self.path.endswith("/chat/completions"):
            posted.append((self.path, body))
            return self.reply({"successes": [], "errors": []})
        calls = [
            {"id": f"call_{city}", "type": "function", "function": {"name": "weather", "arguments": json.dumps({"city": city})}}
            for city in ("Oslo", "Bergen")
        ]
        first = len(json.loads(body)["messages"]) == 1
        message = {"role": "assistant", "content": None, "tool_calls": calls} if first else {"role": "assistant", "content": ANSWER}
        self.reply({
            "id": f"chatcmpl-{first}", "object": "chat.completion", "created": 1, "model": "gpt-4o-mini",
            "choices": [{"index": 0, "finish_reason": "tool_calls" if first else "stop", "message": message}],
            "usage": {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120},
        })  # fmt: skip

    do_PATCH = do_POST

    def reply(self, value: object) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())

    def log_message(self, *_: object) -> None:
        pass


def weather(city: str) -> str:
    if city == "Bergen":
        raise TimeoutError("the station is silent")
    return "4 °C"


def agent(client: OpenAI, tool: Callable[..., str], question: str) -> str:
    messages: list[Any] = [{"role": "user", "content": question}]
    while True:
        reply = client.chat.completions.create(model="gpt-4o-mini", messages=messages).choices[0].message
        if not reply.tool_calls:
            return reply.content
        messages.append(reply.model_dump(exclude_none=True))
        for call in reply.tool_calls:
            try:
                result = tool(**json.loads(call.function.arguments))
            except TimeoutError:
                result = "unknown"
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


def save(name: str, text: str) -> None:
    """Stack traces and tags name local folders and the local user, which are left out."""
    for local, neutral in ((sys.prefix, "/venv"), (sys.base_prefix, "/python"), (str(Path.cwd()), "/app"), (socket.gethostname(), "host")):
        text = text.replace(local, neutral).replace(local.replace("/", "\\/"), neutral)
    (Path(__file__).parent / name).write_text(text, encoding="utf-8")


def get(url: str) -> str:
    with urllib.request.urlopen(url) as answer:
        return answer.read().decode()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as s:
        return s.getsockname()[1]


@contextlib.contextmanager
def serving(command: list[str], env: dict[str, str], ready: str) -> Iterator[None]:
    process = subprocess.Popen(command, env=os.environ | env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        for _ in range(400):
            with contextlib.suppress(OSError):
                get(ready)
                break
            time.sleep(1)
        yield
    finally:
        process.terminate()


def run_with_openinference(url: str, exporter: Any = None) -> list[Any]:
    from openinference.instrumentation.openai import OpenAIInstrumentor
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    provider = TracerProvider()
    if exporter:
        provider.add_span_processor(SimpleSpanProcessor(exporter))
    provider.add_span_processor(SimpleSpanProcessor(spans := InMemorySpanExporter()))
    OpenAIInstrumentor().instrument(tracer_provider=provider)
    tracer = provider.get_tracer("app")

    def tool(city: str) -> str:
        attributes = {"openinference.span.kind": "TOOL", "tool.name": "weather", "input.value": json.dumps({"city": city})}
        with tracer.start_as_current_span("weather", attributes=attributes) as span:
            span.set_attribute("output.value", result := weather(city))
            return result

    attributes = {"openinference.span.kind": "AGENT", "input.value": QUESTION, "session.id": "s-1", "user.id": "u-1"}
    with tracer.start_as_current_span("forecaster", attributes=attributes) as root:
        root.set_attribute("output.value", agent(OpenAI(base_url=url, api_key="none"), tool, QUESTION))
    return list(spans.get_finished_spans())


def sdk(url: str) -> None:
    save("sdk-console.txt", "".join(span.to_json() + "\n" for span in run_with_openinference(url)))


def jaeger(url: str) -> None:
    from opentelemetry.exporter.zipkin.json import ZipkinExporter

    flags = ["query.http-server", "collector.zipkin", "query.grpc-server", "admin.http"]
    flags += ["collector.grpc-server", "collector.http-server"]
    flags += [f"processor.{p}.server-" for p in ("jaeger-binary", "jaeger-compact", "zipkin-compact")] + ["http-server"]
    at = {flag: f"127.0.0.1:{free_port()}" for flag in flags}
    command = ["jaeger-all-in-one", *(f"--{flag}{'' if flag.endswith('-') else '.'}host-port={a}" for flag, a in at.items())]
    query = "http://" + at["query.http-server"]
    with serving(command, {"JAEGER_DISABLED": "true"}, query + "/api/services"):
        exporter = ZipkinExporter(endpoint=f"http://{at['collector.zipkin']}/api/v2/spans", max_tag_value_length=100_000)
        trace_id = f"{run_with_openinference(url, exporter)[0].context.trace_id:032x}"
        time.sleep(3)
        save("jaeger.json", get(f"{query}/api/traces/{trace_id}"))
        save("jaeger-v3.json", get(f"{query}/api/v3/traces/{trace_id}"))


def phoenix(url: str) -> None:
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from phoenix.client import Client

    port = free_port()
    base = f"http://127.0.0.1:{port}"
    env = {"PHOENIX_HOST": "127.0.0.1", "PHOENIX_PORT": str(port), "PHOENIX_GRPC_PORT": str(free_port())}
    with serving(["phoenix", "serve"], env | {"PHOENIX_WORKING_DIR": tempfile.mkdtemp()}, base + "/healthz"):
        root_id = f"{run_with_openinference(url, OTLPSpanExporter(base + '/v1/traces'))[-1].context.span_id:016x}"
        time.sleep(10)
        spans = Client(base_url=base).spans
        spans.add_span_annotation(span_id=root_id, annotation_name="helpful", score=0, explanation="Half an answer", sync=True)
        save("phoenix-spans.json", json.dumps(spans.get_spans(project_identifier="default")))
        save("phoenix-otlp.json", get(base + "/v1/projects/default/spans/otlpv1"))
        save("phoenix-annotations.json", json.dumps(spans.get_span_annotations(span_ids=[root_id], project_identifier="default")))
        save("phoenix-annotations.csv", spans.get_span_annotations_dataframe(span_ids=[root_id], project_identifier="default").to_csv())
        table = spans.get_spans_dataframe(project_identifier="default")
        save("phoenix-table.jsonl", table.to_json(orient="records", lines=True))
        save("phoenix-table.csv", table.to_csv())


def mlflow(url: str) -> None:
    import mlflow
    from mlflow.entities import AssessmentSource

    mlflow.set_tracking_uri(f"sqlite:///{tempfile.mkdtemp()}/mlflow.db")
    mlflow.openai.autolog()

    @mlflow.trace(span_type="AGENT")
    def forecaster(question: str) -> str:
        mlflow.update_current_trace(metadata={"mlflow.trace.session": "s-1", "mlflow.trace.user": "u-1"})
        return agent(OpenAI(base_url=url, api_key="none"), mlflow.trace(weather, span_type="TOOL"), question)

    forecaster(QUESTION)
    mlflow.flush_trace_async_logging()
    trace_id = mlflow.get_last_active_trace_id()
    mlflow.log_feedback(trace_id=trace_id, name="helpful", value=False, rationale="Half an answer", source=AssessmentSource("HUMAN"))
    save("mlflow.json", mlflow.get_trace(trace_id).to_json(pretty=True))
    save("mlflow-table.jsonl", mlflow.search_traces().to_json(orient="records", lines=True, default_handler=str))
    save("mlflow-table.csv", mlflow.search_traces().to_csv(index=False))


def langsmith(url: str) -> None:
    """The service cannot run locally, so the runs that the SDK sends it are written through the SDK's export type."""
    from langsmith import Client, schemas, traceable, tracing_context
    from langsmith.wrappers import wrap_openai

    client = Client(api_url=url, api_key="none", auto_batch_tracing=False, omit_traced_runtime_info=True)

    @traceable(metadata={"thread_id": "s-1", "user_id": "u-1"})
    def forecaster(question: str) -> str:
        return agent(wrap_openai(OpenAI(base_url=url, api_key="none")), traceable(weather, run_type="tool"), question)

    with tracing_context(enabled=True, client=client):
        forecaster(QUESTION)
    runs: dict[str, dict[str, Any]] = {}
    for _, body in posted:
        part = json.loads(body)
        runs.setdefault(part["id"], {}).update({key: value for key, value in part.items() if value is not None})
    save("langsmith-runs.jsonl", "".join(schemas.Run(**run).model_dump_json() + "\n" for run in runs.values()))
    feedback = client.create_feedback(next(iter(runs)), "helpful", score=0, comment="Half an answer")
    save("langsmith-feedback.jsonl", feedback.model_dump_json() + "\n")


def langfuse(url: str) -> None:
    """The service cannot run locally, so this keeps only the scores as the SDK sends them."""
    from langfuse import Langfuse

    client, trace_id = Langfuse(public_key="pk", secret_key="sk", host=url), "0af7651916cd43dd8448eb211c80319c"
    client.create_score(trace_id=trace_id, name="helpful", value=0, data_type="BOOLEAN", comment="Half an answer")
    client.create_score(trace_id=trace_id, observation_id="b7ad6b7169203331", name="tone", value="curt", data_type="CATEGORICAL")
    client.create_score(session_id="s-1", name="overall", value=0.5)
    client.flush()
    path, body = posted[0]  # /api/public/scores, or /api/public/ingestion from older SDKs
    save(f"langfuse-{Path(path).name}.json", body.decode())


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Provider)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    tools = {tool.__name__: tool for tool in (sdk, jaeger, phoenix, mlflow, langsmith, langfuse)}
    tools[sys.argv[1]](f"http://127.0.0.1:{server.server_port}")
