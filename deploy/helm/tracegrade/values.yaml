# The image that you built from deploy/Dockerfile, with its tag.
image: ""
imagePullSecrets: []

# A Secret whose keys become environment variables: TRACEGRADE_TOKEN, TRACEGRADE_CLICKHOUSE_DSN and
# TRACEGRADE_NATS_URL (the last two unless embedded), any other tokens, and the models' keys.
secretName: tracegrade

# Other settings, such as TRACEGRADE_NATS_CA_FILE, and the volumes that hold their files.
env:
  TRACEGRADE_LOG_FORMAT: json
volumes: []
volumeMounts: []

# Of each stream in NATS. Use 1 with a single server.
natsReplicas: 3

# What is evaluated, as in docs/config.md: --set-file config=tracegrade.yaml. Pods reload it by themselves.
config: |
  scorers:
    - name: tools_ok
      rule: {expr: trace.tool_errors == 0}

# A Deployment for each role. Set one to null to leave it out.
roles:
  ingest: {replicas: 2}
  sampler: {replicas: 2}
  worker: {replicas: 2}
  api: {replicas: 1}

# For every role that has no `resources` of its own.
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 1536Mi}

# One pod with every role and the embedded engines on a volume, in place of the roles above.
embedded:
  enabled: false
  storage: 50Gi
  storageClassName: ""
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {memory: 3Gi}

# Needs the Prometheus Operator, and TRACEGRADE_READ_TOKEN in the Secret.
podMonitor: false

nodeSelector: {}
tolerations: []
