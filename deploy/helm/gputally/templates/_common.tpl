{{- define "gputally.name" -}}
{{ ternary .Release.Name (print .Release.Name "-gputally") (contains "gputally" .Release.Name) | trunc 52 | trimSuffix "-" }}
{{- end }}

{{- define "gputally.secret" -}}
{{ .Values.existingSecret | default (include "gputally.name" .) }}
{{- end }}

{{/* The next four take a list of the root and a program's name. */}}
{{- define "gputally.selector" -}}
app.kubernetes.io/name: {{ last . }}
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- end }}

{{- define "gputally.labels" -}}
{{ include "gputally.selector" . }}
app.kubernetes.io/part-of: gputally
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "gputally.metadata" -}}
name: {{ include "gputally.name" (first .) }}{{ trimPrefix "gputally" (last .) }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "gputally.labels" . | nindent 2 }}
{{- end }}

{{- define "gputally.image" -}}
{{- $root := first . -}}
{{- $image := $root.Values.image -}}
image: "{{ with $image.registry }}{{ trimSuffix "/" . }}/{{ end }}{{ last . }}:{{ $image.tag | default $root.Chart.AppVersion }}"
imagePullPolicy: {{ $image.pullPolicy }}
{{- end }}

{{/* What both pods take from their values: a list of the root, and .Values.agent or .Values.server. */}}
{{- define "gputally.placement" -}}
{{- $spec := pick (last .) "tolerations" "nodeSelector" "priorityClassName" -}}
{{- range (first .).Values.image.pullSecrets -}}
  {{- $_ := set $spec "imagePullSecrets" (append ($spec.imagePullSecrets | default list) (dict "name" .)) -}}
{{- end -}}
{{- toYaml (mergeOverwrite (deepCopy $spec) (last .).extraPodSpec) -}}
{{- end }}

{{/* A list of names, cut short for the notes. */}}
{{- define "gputally.some" -}}
{{ slice . 0 (min 8 (len .)) | join ", " }}{{ if gt (len .) 8 }} and {{ sub (len .) 8 }} more{{ end }}
{{- end }}
