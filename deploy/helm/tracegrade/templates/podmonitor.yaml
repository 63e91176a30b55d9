{{- if .Values.podMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "tracegrade.labels" . | nindent 4 }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "tracegrade.labels" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      authorization:
        credentials: {name: {{ .Values.secretName | quote }}, key: TRACEGRADE_READ_TOKEN}
{{- end }}
