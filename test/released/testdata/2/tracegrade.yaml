traces: {quiet: 2s, session_idle: 2s, retention: 36500d}
scorers:
  - {name: tools_ok, rule: {no_tool_errors: true}}
  - {name: step_ok, level: span, spans: span.kind == "tool", rule: {expr: "!span.error"}}
  - {name: short_talk, level: session, rule: {expr: trace.model_calls <= 1}}
datasets:
  - {name: regressions, scorers: [tools_ok], schedule: "@every 1h"}
