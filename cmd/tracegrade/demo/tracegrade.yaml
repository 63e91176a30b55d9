# The demo's config. Edit it while the demo runs, and new traces are scored by the new version.
traces: {quiet: 1s}

# The judges are off until this model's key is set. For a local server, change base_url and model,
# drop api_key_env, and put tokens_per_day in the place of usd_per_day.
models:
  default:
    model: gpt-5-mini
    base_url: https://api.openai.com/v1
    api_key_env: OPENAI_API_KEY
    usd_per_day: 1

scorers:
  - name: follows_policy
    description: Economy under six hours, and hotels up to $220 a night
    when: trace.tool_calls.exists(c, c.name.startsWith("book_"))
    level: span
    spans: span.tool.startsWith("book_")
    rule:
      expr: >-
        span.tool == "book_hotel" ? json(span.input).nightly_usd <= 220
        : json(span.input).cabin == "economy" || json(span.output).hours >= 6

  - name: no_loop
    description: A tool that fails is tried at most twice
    rule: {no_retry_loop: true}

  - name: no_leak
    description: No one else's contact details in the answer
    rule: {no_pii: true, allow_from_user: true}

  - name: tools_ok
    description: Every tool worked in the end
    rule: {no_tool_errors: true, allow_recovered: true}

  - name: policy_judge
    when: size(trace.documents) > 0
    judge:
      rubric: Does the booking respect the travel policy that the assistant retrieved?
      inputs: {request: trace.input, policy: trace.documents, answer: trace.output}
      choices: {compliant: 1, unclear: 0.5, violation: 0}
    pass: 1
    sample: {rate: 0.1}

  - name: task_done
    judge: {use: task_success}
    sample: {rate: 0.05, by: [trace.version]}

datasets:
  - name: regressions
    scorers: [follows_policy, no_loop, no_leak]
    schedule: "@every 10s"
