# An OpenTelemetry Collector in front of tracegrade. It holds traces while tracegrade is away.
# To evaluate what a Collector already writes to ClickHouse instead, see docs/sending-traces.md.
receivers:
  otlp:
    protocols:
      grpc: {endpoint: "127.0.0.1:4317", max_recv_msg_size_mib: 64}
      http: {endpoint: "127.0.0.1:4318", max_request_body_size: 67108864}

exporters:
  otlp_http/tracegrade:
    endpoint: ${env:TRACEGRADE_URL}
    headers:
      Authorization: Bearer ${env:TRACEGRADE_INGEST_TOKEN}
    retry_on_failure:
      max_elapsed_time: 0s # never give up
    sending_queue:
      sizer: bytes
      queue_size: 268435456
      # Spans of model calls are large, so batches are measured in bytes.
      batch: {sizer: bytes, min_size: 4194304, flush_timeout: 1s}

service:
  pipelines:
    traces:
      receivers: [otlp]
      exporters: [otlp_http/tracegrade]
    # Some instrumentations send prompts and answers as log records.
    logs:
      receivers: [otlp]
      exporters: [otlp_http/tracegrade]
