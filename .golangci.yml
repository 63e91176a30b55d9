version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    # Each folder may import only the ones that docs/architecture.md puts beneath it. Tests may import any.
    depguard:
      rules:
        trace:
          files: ["${base-path}/trace/**", "!$test"]
          deny:
            - pkg: github.com/tracegrade/tracegrade/internal
            - pkg: github.com/tracegrade/tracegrade/store
            - pkg: github.com/tracegrade/tracegrade/queue
            - pkg: github.com/tracegrade/tracegrade/ingest
            - pkg: github.com/tracegrade/tracegrade/judge
            - pkg: github.com/tracegrade/tracegrade/scorers
            - pkg: github.com/tracegrade/tracegrade/sampler
            - pkg: github.com/tracegrade/tracegrade/quality
            - pkg: github.com/tracegrade/tracegrade/datasets
            - pkg: github.com/tracegrade/tracegrade/server
            - pkg: github.com/tracegrade/tracegrade/cmd
        internal:
          files: ["${base-path}/internal/**", "!$test"]
          deny:
            - pkg: github.com/tracegrade/tracegrade/store
            - pkg: github.com/tracegrade/tracegrade/queue
            - pkg: github.com/tracegrade/tracegrade/ingest
            - pkg: github.com/tracegrade/tracegrade/judge
            - pkg: github.com/tracegrade/tracegrade/scorers
            - pkg: github.com/tracegrade/tracegrade/sampler
            - pkg: github.com/tracegrade/tracegrade/quality
            - pkg: github.com/tracegrade/tracegrade/datasets
            - pkg: github.com/tracegrade/tracegrade/server
            - pkg: github.com/tracegrade/tracegrade/cmd
        store:
          files: ["${base-path}/store/**", "!$test"]
          deny:
            - pkg: github.com/tracegrade/tracegrade/queue
            - pkg: github.com/tracegrade/tracegrade/ingest
            - pkg: github.com/tracegrade/tracegrade/judge
            - pkg: github.com/tracegrade/tracegrade/scorers
            - pkg: github.com/tracegrade/tracegrade/sampler
            - pkg: github.com/tracegrade/tracegrade/quality
            - pkg: github.com/tracegrade/tracegrade/datasets
            - pkg: github.com/tracegrade/tracegrade/server
            - pkg: github.com/tracegrade/tracegrade/cmd
        queue:
          files: ["${base-path}/queue/**", "!$test"]
          deny:
            - pkg: github.com/tracegrade/tracegrade/store
            - pkg: github.com/tracegrade/tracegrade/ingest
            - pkg: github.com/tracegrade/tracegrade/judge
            - pkg: github.com/tracegrade/tracegrade/scorers
            - pkg: github.com/tracegrade/tracegrade/sampler
            - pkg: github.com/tracegrade/tracegrade/quality
            - pkg: github.com/tracegrade/tracegrade/datasets
            - pkg: github.com/tracegrade/tracegrade/server
            - pkg: github.com/tracegrade/tracegrade/cmd
        ingest:
          files: ["${base-path}/ingest/**", "!$test"]
          deny:
            - pkg: github.com/tracegrade/tracegrade/judge
            - pkg: github.com/tracegrade/tracegrade/scorers
            - pkg: github.com/tracegrade/tracegrade/sampler
            - pkg: github.com/tracegrade/tracegrade/quality
            - pkg: github.com/tracegrade/tracegrade/datasets
            - pkg: github.com/tracegrade/tracegrade/server
            - pkg: github.com/tracegrade/tracegrade/cmd
        judge:
          files: ["${base-path}/judge/**", "!$test"]
          deny:
            - pkg: github.com/tracegrade/tracegrade/ingest
            - pkg: github.com/tracegrade/tracegrade/scorers
            - pkg: github.com/tracegrade/tracegrade/sampler
            - pkg: github.com/tracegrade/tracegrade/quality
            - pkg: github.com/tracegrade/tracegrade/datasets
            - pkg: github.com/tracegrade/tracegrade/server
            - pkg: github.com/tracegrade/tracegrade/cmd
        scorers:
          files: ["${base-path}/scorers/**", "!$test"]
          deny:
            - pkg: github.com/tracegrade/tracegrade/ingest
            - pkg: github.com/tracegrade/tracegrade/sampler
            - pkg: github.com/tracegrade/tracegrade/quality
            - pkg: github.com/tracegrade/tracegrade/datasets
            - pkg: github.com/tracegrade/tracegrade/server
            - pkg: github.com/tracegrade/tracegrade/cmd
        sampler:
          files: ["${base-path}/sampler/**", "!$test"]
          deny:
            - pkg: github.com/tracegrade/tracegrade/quality
            - pkg: github.com/tracegrade/tracegrade/datasets
            - pkg: github.com/tracegrade/tracegrade/server
            - pkg: github.com/tracegrade/tracegrade/cmd
        quality:
          files: ["${base-path}/quality/**", "!$test"]
          deny:
            - pkg: github.com/tracegrade/tracegrade/datasets
            - pkg: github.com/tracegrade/tracegrade/server
            - pkg: github.com/tracegrade/tracegrade/cmd
        datasets:
          files: ["${base-path}/datasets/**", "!$test", "!**/gatetest/**"]
          deny:
            - pkg: github.com/tracegrade/tracegrade/server
            - pkg: github.com/tracegrade/tracegrade/cmd
        server:
          files: ["${base-path}/server/**", "!$test"]
          deny:
            - pkg: github.com/tracegrade/tracegrade/cmd
  exclusions:
    presets: [comments, std-error-handling]
formatters:
  enable: [gofmt, goimports]
