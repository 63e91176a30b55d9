{{- $embedded := .Values.embedded.enabled }}
{{- $roles := ternary (dict "all" (dict "replicas" 1 "resources" .Values.embedded.resources)) .Values.roles $embedded }}
{{- range $role, $spec := $roles }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $.Release.Name }}-{{ $role }}
  labels: {{- include "tracegrade.labels" $ | nindent 4 }}
spec:
  replicas: {{ $spec.replicas }}
  {{- if $embedded }}
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels: {{- include "tracegrade.labels" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $role }}
  template:
    metadata:
      labels: {{- include "tracegrade.labels" $ | nindent 8 }}
        app.kubernetes.io/component: {{ $role }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      imagePullSecrets: {{ toJson $.Values.imagePullSecrets }}
      nodeSelector: {{ toJson $.Values.nodeSelector }}
      tolerations: {{ toJson $.Values.tolerations }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: tracegrade
          image: {{ required "set image to the one that you built from deploy/Dockerfile" $.Values.image | quote }}
          args: [serve, --config, /etc/tracegrade/tracegrade.yaml{{ if not $embedded }}, --roles, {{ $role }}{{ end }}]
          envFrom:
            - secretRef: {name: {{ $.Values.secretName | quote }}}
          env:
            - {name: TRACEGRADE_NATS_REPLICAS, value: {{ $.Values.natsReplicas | quote }}}
            {{- if not $embedded }}
            # Named here so that a pod cannot start without them, on engines of its own.
            {{- range list "TRACEGRADE_CLICKHOUSE_DSN" "TRACEGRADE_NATS_URL" }}
            - name: {{ . }}
              valueFrom:
                secretKeyRef: {name: {{ $.Values.secretName | quote }}, key: {{ . }}}
            {{- end }}
            {{- end }}
            {{- range $name, $value := $.Values.env }}
            - {name: {{ $name | quote }}, value: {{ $value | quote }}}
            {{- end }}
          ports:
            - {name: http, containerPort: 4318}
            - {name: grpc, containerPort: 4317}
          {{- $scheme := ternary "HTTPS" "HTTP" (hasKey $.Values.env "TRACEGRADE_TLS_CERT_FILE") }}
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 5
          resources: {{ toJson ($spec.resources | default $.Values.resources) }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/tracegrade, readOnly: true}
            {{- if $embedded }}
            - {name: data, mountPath: /data}
            {{- end }}
            {{- range $.Values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ $.Release.Name }}}
        {{- if $embedded }}
        - name: data
          persistentVolumeClaim: {claimName: {{ $.Release.Name }}}
        {{- end }}
        {{- range $.Values.volumes }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
