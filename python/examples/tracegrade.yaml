scorers:
  - {name: tools_ok, rule: {no_tool_errors: true}}
  - {name: no_loop, rule: {no_retry_loop: true}}
