# Copy to .github/workflows/. Each weekday it opens or updates a pull request with the newly promoted cases.
#
# Variables TRACEGRADE_REPOSITORY and TRACEGRADE_URL. Secret TRACEGRADE_TOKEN: the service's read token.
# The repository has to allow GitHub Actions to create pull requests.
name: Refresh the regression dataset
on:
  schedule:
    - cron: "17 5 * * 1-5"
  workflow_dispatch:
permissions:
  contents: write
  pull-requests: write
concurrency: refresh-dataset
jobs:
  refresh:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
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
      - name: Export
        env:
          TRACEGRADE_URL: ${{ vars.TRACEGRADE_URL }}
          TRACEGRADE_TOKEN: ${{ secrets.TRACEGRADE_TOKEN }}
        run: tracegrade datasets export regressions -o evals/regressions.jsonl
      - name: Open a pull request
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          git add evals/regressions.jsonl
          git diff --cached --quiet && exit 0
          git switch -c refresh-dataset
          git -c user.name=tracegrade -c user.email=tracegrade@users.noreply.github.com commit -m "Refresh the regression dataset"
          git push --force origin refresh-dataset
          if [ -z "$(gh pr list --head refresh-dataset --json number --jq '.[].number')" ]; then
            gh pr create --head refresh-dataset --title "Refresh the regression dataset" \
              --body "Cases promoted from production. A new case blocks nothing until it passes and is in the baseline."
          fi
