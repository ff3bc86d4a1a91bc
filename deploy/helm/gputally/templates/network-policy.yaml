{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- if and .Values.server.enabled .Values.ingress.enabled (not $policy.dashboardFrom) }}
{{- fail "networkPolicy.dashboardFrom must name the ingress controller, or the Ingress would reach nothing" }}
{{- end }}
{{- if and .Values.serviceMonitor.enabled (not $policy.metricsFrom) }}
{{- fail "networkPolicy.metricsFrom must name Prometheus, or the ServiceMonitors would reach nothing" }}
{{- end }}
{{- $agents := dict "podSelector" (dict "matchLabels" (include "gputally.selector" (list . "gputally-agent") | fromYaml)) }}
{{- if .Values.server.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "gputally.metadata" (list . "gputally") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "gputally.selector" (list . "gputally") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: http}]
      from: {{ concat (list $agents) $policy.dashboardFrom $policy.metricsFrom | toJson }}
{{- end }}
{{- if .Values.agent.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "gputally.metadata" (list . "gputally-agent") | nindent 2 }}
spec:
  podSelector: {{ toJson $agents.podSelector }}
  policyTypes: [Ingress]
  {{- /* A rule with no peers would let everyone in. */}}
  {{- with $policy.metricsFrom }}
  ingress:
    - ports: [{port: metrics}]
      from: {{ toJson . }}
  {{- end }}
{{- end }}
{{- end }}
