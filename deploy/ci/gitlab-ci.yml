# Add to .gitlab-ci.yml, and make a pipeline schedule for the refresh.
#
# Variables: TRACEGRADE_REPOSITORY, the git URL of tracegrade; OPENAI_API_KEY, only for judges and cases' sentences.
# For the refresh: TRACEGRADE_URL; TRACEGRADE_TOKEN, the service's read token; PUSH_TOKEN, a project
# access token with write_repository. Mask the tokens, and protect the last two.
.tracegrade:
  image: golang:1
  before_script:
    - git clone --depth 1 "$TRACEGRADE_REPOSITORY" /tmp/tracegrade
    - go install -C /tmp/tracegrade ./cmd/tracegrade

regression-gate:
  extends: .tracegrade
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - >-
      tracegrade gate evals/regressions.jsonl
      --config tracegrade.yaml
      --exec ./evals/answer
      --baseline evals/baseline.json
      --junit gate.xml
  artifacts:
    when: always
    reports:
      junit: gate.xml

refresh-dataset:
  extends: .tracegrade
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  resource_group: refresh-dataset
  script:
    - tracegrade datasets export regressions -o evals/regressions.jsonl
    - git add evals/regressions.jsonl
    - if git diff --cached --quiet; then exit 0; fi
    - git -c user.name=tracegrade -c user.email="noreply@$CI_SERVER_HOST" commit -m "Refresh the regression dataset"
    - >-
      git push --force -o merge_request.create
      "https://tracegrade:$PUSH_TOKEN@$CI_SERVER_FQDN/$CI_PROJECT_PATH.git"
      HEAD:refs/heads/refresh-dataset
