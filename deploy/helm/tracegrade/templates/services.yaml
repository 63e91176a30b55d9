{{- range $role := list "ingest" "api" }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $.Release.Name }}-{{ $role }}
  labels: {{- include "tracegrade.labels" $ | nindent 4 }}
spec:
  selector: {{- include "tracegrade.labels" $ | nindent 4 }}
    app.kubernetes.io/component: {{ ternary "all" $role $.Values.embedded.enabled }}
  ports:
    - {name: http, port: 4318, targetPort: http}
    {{- if eq $role "ingest" }}
    - {name: grpc, port: 4317, targetPort: grpc, appProtocol: grpc}
    {{- end }}
{{- end }}
