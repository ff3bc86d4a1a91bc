{{- if and .Values.ingress.enabled .Values.server.enabled }}
{{- $host := required "ingress.host is needed with ingress.enabled" .Values.ingress.host }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "gputally.metadata" (list . "gputally") | nindent 2 }}
  annotations: {{ toJson .Values.ingress.annotations }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .Values.ingress.tlsSecret }}
  tls:
    - {hosts: [{{ quote $host }}], secretName: {{ quote . }}}
  {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: {{ dig "access" "path_prefix" "/" .Values.server.config | quote }}
            pathType: Prefix
            backend:
              service: {name: {{ include "gputally.name" . }}, port: {name: http}}
{{- end }}
