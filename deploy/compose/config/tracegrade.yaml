# What is evaluated. Edits take effect with no restart. `tracegrade init` writes a fuller example.
scorers:
  - name: tools_ok
    rule: {expr: trace.tool_errors == 0}

datasets:
  - name: regressions
    scorers: [tools_ok]
    schedule: "@every 1m"
