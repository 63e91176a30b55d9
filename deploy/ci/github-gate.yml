# Copy to .github/workflows/. It fails a pull request that brings a fixed failure back.
#
# Variable TRACEGRADE_REPOSITORY: the git URL of tracegrade. Secret OPENAI_API_KEY: only for judges and cases' sentences.
name: Regression gate
on:
  pull_request:
  workflow_dispatch:
permissions:
  contents: read
jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: stable
          cache: false
      - name: Install tracegrade
        env:
          REPOSITORY: ${{ vars.TRACEGRADE_REPOSITORY }}
        run: |
          git clone --depth 1 "$REPOSITORY" "$RUNNER_TEMP/tracegrade"
          go install -C "$RUNNER_TEMP/tracegrade" ./cmd/tracegrade
      - name: Run the gate
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: >-
          tracegrade gate evals/regressions.jsonl
          --config tracegrade.yaml
          --exec ./evals/answer
          --baseline evals/baseline.json
          --junit gate.xml
          --markdown "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: gate
          path: gate.xml
