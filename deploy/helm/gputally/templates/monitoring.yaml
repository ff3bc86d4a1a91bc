{{- if .Values.serviceMonitor.enabled }}
{{- range $program, $enabled := dict "gputally" .Values.server.enabled "gputally-agent" .Values.agent.enabled }}
{{- if $enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "gputally.metadata" (list $ $program) | nindent 2 }}
    {{- with $.Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "gputally.selector" (list $ $program) | nindent 6 }}
  endpoints:
    - interval: {{ $.Values.serviceMonitor.interval }}
      {{- if eq $program "gputally" }}
      port: http
      authorization:
        credentials: {name: {{ include "gputally.secret" $ | quote }}, key: operator}
      {{- else }}
      port: metrics
      {{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- if .Values.grafanaDashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "gputally.name" . }}-grafana
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- merge (include "gputally.labels" (list . "gputally") | fromYaml) .Values.grafanaDashboard.labels | toYaml | nindent 4 }}
data:
  gputally.json: {{ .Files.Get "files/grafana.json" | toJson }}
{{- end }}
