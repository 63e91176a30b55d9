{{- define "tracegrade.labels" -}}
app.kubernetes.io/name: tracegrade
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}
