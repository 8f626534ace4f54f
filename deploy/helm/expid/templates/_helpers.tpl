{{- define "expid.name" -}}
{{ ternary .Release.Name (print .Release.Name "-expid") (contains "expid" .Release.Name) }}
{{- end }}

{{- define "expid.selector" -}}
app.kubernetes.io/name: expid
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{- define "expid.metadata" -}}
name: {{ include "expid.name" . }}
namespace: {{ quote .Release.Namespace }}
labels:
  {{- include "expid.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ quote .Chart.AppVersion }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}
