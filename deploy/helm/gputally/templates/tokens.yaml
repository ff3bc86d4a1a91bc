{{- if and .Values.server.enabled (not .Values.existingSecret) }}
{{- $old := (lookup "v1" "Secret" .Release.Namespace (include "gputally.name" .)).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "gputally.metadata" (list . "gputally") | nindent 2 }}
data:
  {{- range list "admin" "operator" "ingest" }}
  {{ . }}: {{ get $old . | default (randAlphaNum 40 | b64enc) | quote }}
  {{- end }}
{{- end }}
