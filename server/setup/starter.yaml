# What tracegrade evaluates. Every key is described in docs/config.md.
#
#   tracegrade check                               validate this file and run its examples
#   tracegrade score --config tracegrade.yaml FILE try it on a file of OTLP traces
#   tracegrade serve --config tracegrade.yaml      run it; edits apply without a restart

# Judges are off until their model's key is set. Rules need no model.
models:
  default:
    model: gpt-5-mini
    base_url: https://api.openai.com/v1 # or any OpenAI-compatible server
    api_key_env: OPENAI_API_KEY
    usd_per_day: 5 # spend never passes this

scorers:
  # Rules are free, and see every trace. docs/rules.md lists them.
  - name: tools_ok
    rule: {no_tool_errors: true}

  - name: no_loop
    rule: {no_retry_loop: true}

  - name: no_leak
    rule: {no_pii: true, allow_from_user: true}
    examples: # `check` holds a scorer to its examples
      - input: Who else is on this booking?
        output: The other guest is ann@example.com.
        expect: fail
      - input: Send the receipt to me@example.com.
        output: It is on its way to me@example.com.
        expect: pass

  # Your own rules are CEL expressions over the trace.
  - name: fast_enough
    rule:
      expr: trace.duration_ms < 30000 && trace.model_calls <= 20

  # A judge reads a sample. Risky runs are picked more often, and reported rates are weighted to match.
  - name: task_done
    judge:
      use: task_success # from the library; or write your own `rubric`
    sample:
      rate: 0.1

  # - name: follows_policy
  #   when: trace.agent == "travel-agent"
  #   judge:
  #     rubric: Does the booking respect the travel policy that the assistant retrieved?
  #     inputs: {request: trace.input, policy: trace.documents, answer: trace.output}
  #     choices: {compliant: 1, unclear: 0.5, violation: 0}
  #   pass: 1
  #   sample: {per_hour: 100}

# Failures become regression cases for `tracegrade gate`.
datasets:
  - name: regressions
    scorers: [no_loop, no_leak, task_done]
    schedule: "@every 1m"

# The defaults:
# traces: {quiet: 10s, max_wait: 10m, retention: 30d}
# privacy: {redact: true, store: full}
