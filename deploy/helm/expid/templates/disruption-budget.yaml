apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "expid.metadata" . | nindent 2 }}
spec:
  maxUnavailable: {{ .Values.maxUnavailable }}
  selector:
    matchLabels:
      {{- include "expid.selector" . | nindent 6 }}
