"""Record the scenario through real Python libraries, into testdata/python. README.md says how to run it."""

import argparse
import base64
import gzip
import json
import re
import socket
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from provider import Json, Provider

HERE = Path(__file__).resolve().parent
CAPTURES = HERE.parent.parent / "testdata" / "python"

# The captures of each environment, as APP-RECORDER. One environment cannot hold them all: their pins conflict.
ENVIRONMENTS = {
    "main": """
        openai-openinference openai-openllmetry openai-logfire openai-langfuse openai-langsmith openai-mlflow openai-mixed
        anthropic-builtin anthropic-openinference anthropic-openllmetry anthropic-logfire anthropic-langsmith anthropic-mlflow
        agents-openinference agents-openllmetry agents-logfire agents-mlflow agents-twice
        langgraph-openinference langgraph-openllmetry langgraph-langfuse langgraph-langsmith langgraph-mlflow langgraph-twice langgraph-mixed
        llamaindex-openinference llamaindex-openllmetry llamaindex-mlflow
        pydanticai-builtin pydanticai-logfire pydanticai-mlflow smolagents-openinference smolagents-mlflow strands-builtin
    """,
    "crew": "crewai-twice crewai-openllmetry crewai-mlflow",
    "otel": "openai-otel anthropic-otel agents-otel langgraph-otel adk-builtin adk-openinference",
    "more": """
        gemini-openinference gemini-openllmetry gemini-langsmith gemini-mlflow groq-openinference groq-openllmetry groq-mlflow
        litellm-openinference litellm-openllmetry litellm-twice agno-openinference agno-openllmetry agno-twice
        autogen-builtin autogen-openinference haystack-twice agentframework-builtin
    """,
    "openlit": "openai-openlit anthropic-openlit gemini-openlit litellm-openlit langgraph-openlit",
}

NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "TRACELOOP_TELEMETRY": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "AGNO_TELEMETRY": "false",
    "HAYSTACK_TELEMETRY_ENABLED": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "true",
    "HF_HUB_OFFLINE": "1",
    "AWS_EC2_METADATA_DISABLED": "true",
}


class Loopback(ThreadingHTTPServer):
    """Is both the model's provider and the receiver of OTLP."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.provider = Provider()
        self.requests: list[Json] = []


class Handler(BaseHTTPRequestHandler):
    server: Loopback

    def do_GET(self) -> None:
        self.reply("application/json", "{}")

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Content-Encoding"] == "gzip":
            body = gzip.decompress(body)
        if "protobuf" in self.headers["Content-Type"]:
            if kind := {"traces": ExportTraceServiceRequest, "logs": ExportLogsServiceRequest}.get(
                self.path.rsplit("/")[-1]
            ):
                self.server.requests.append(MessageToDict(kind.FromString(body), use_integers_for_enums=True))
            return self.reply("application/x-protobuf", "")
        answer = self.server.provider.respond(self.path, json.loads(body))
        if isinstance(answer, dict):
            return self.reply("application/json", json.dumps(answer))
        events = [(f"event: {e['type']}\n" if "type" in e else "") + f"data: {json.dumps(e)}\n\n" for e in answer]
        return self.reply("text/event-stream", "".join(events) + ("data: [DONE]\n\n" if "/chat/" in self.path else ""))

    def reply(self, content_type: str, body: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


def as_otlp_json(request: Json, places: dict[str, str]) -> str:
    """Return a request as a line of OTLP/JSON, with no path, host name or id of the machine that made it."""
    line = json.dumps(request, separators=(",", ":"), ensure_ascii=False)
    line = re.sub(
        r'"(traceId|spanId|parentSpanId)":"([^"]+)"', lambda m: f'"{m[1]}":"{base64.b64decode(m[2]).hex()}"', line
    )
    line = re.sub(r'("host\.id","value":\{"stringValue":")[^"]*', r"\1host", line)
    for place, stand_in in places.items():
        line = line.replace(place, stand_in)
    return line + "\n"


def capture(name: str, environment: Path, endpoint: str | None, token: str) -> list[Json]:
    """Run one capture, and return its true values. With an endpoint, the traces go there instead of into a file."""
    with Loopback() as server, tempfile.TemporaryDirectory() as home:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = NO_TELEMETRY | {
            "HOME": home,
            "CAPTURE_ENDPOINT": endpoint or server.url,
            "CAPTURE_TOKEN": token,
            "CAPTURE_PROVIDER": server.url,
        }
        env |= dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY"), "none") | {
            "OTEL_SERVICE_NAME": name
        }
        env |= dict.fromkeys(
            ("OPENAI_BASE_URL", "OPENAI_API_BASE", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"), server.url
        )
        try:
            command = [environment / "bin" / "python", HERE / "run.py", name]
            subprocess.run(
                command, env=env, cwd=home, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=True, timeout=600
            )
        finally:
            server.shutdown()
    if not endpoint:
        places = {
            str(environment): "/venv",
            str(HERE): "/app",
            home: "/home/app",
            sys.base_prefix: "/usr",
            f'"{socket.gethostname()}"': '"host"',
        }
        lines = "".join(as_otlp_json(request, places) for request in server.requests)
        (CAPTURES / f"{name}.jsonl.gz").write_bytes(gzip.compress(lines.encode(), mtime=0))
    return server.provider.truth()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("environments", type=Path, help="the folder that holds the virtual environments")
    parser.add_argument("only", nargs="?", default="", help="a regular expression for the captures to make")
    parser.add_argument("--endpoint", help="send the traces to a tracegrade on 127.0.0.1, and write no files")
    parser.add_argument("--token", default="none", help="that service's token")
    options = parser.parse_args()
    failures = 0
    for environment, names in ENVIRONMENTS.items():
        for name in filter(re.compile(options.only).search, names.split()):
            try:
                truth = capture(name, options.environments.resolve() / environment, options.endpoint, options.token)
            except subprocess.SubprocessError:
                print(name, "FAILED", flush=True)
                failures += 1
                continue
            if not options.endpoint:
                (CAPTURES / f"{name}.truth.json").write_text("[\n" + ",\n".join(map(json.dumps, truth)) + "\n]\n")
            print(name, "ran", flush=True)
    return min(failures, 1)


if __name__ == "__main__":
    sys.exit(main())
