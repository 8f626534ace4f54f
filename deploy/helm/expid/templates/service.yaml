apiVersion: v1
kind: Service
metadata:
  {{- include "expid.metadata" . | nindent 2 }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "expid.selector" . | nindent 4 }}
  ports:
    - name: {{ if .Values.tlsSecret }}https{{ else }}http{{ end }}
      port: {{ .Values.service.port }}
      targetPort: api
