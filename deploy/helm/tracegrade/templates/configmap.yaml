apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "tracegrade.labels" . | nindent 4 }}
data:
  tracegrade.yaml: {{ .Values.config | quote }}
