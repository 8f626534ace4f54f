{{- $secret := required "set secret to the name of a Secret with the keys database and admin-token" .Values.secret }}
{{- $image := required "set image.repository to where you pushed the image" .Values.image.repository }}
{{- if not (or .Values.tlsSecret (eq (toString .Values.behindProxy) "true")) }}
{{- fail "set tlsSecret, or behindProxy=true if an ingress or a mesh provides TLS" }}
{{- end }}
{{- $mounted := dict }}
{{- with .Values.tlsSecret }}{{ $_ := set $mounted "tls" . }}{{ end }}
{{- with .Values.databaseCaSecret }}{{ $_ := set $mounted "database" . }}{{ end }}
{{- $scheme := ternary "HTTP" "HTTPS" (empty .Values.tlsSecret) -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "expid.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  # Old and new servers share the database, so an old one goes only when a new one is ready.
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "expid.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "expid.selector" . | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      automountServiceAccountToken: false
      # A Service named expid would otherwise add variables that begin with EXPID_.
      enableServiceLinks: false
      # The pause before the stop, and then 25 seconds for the requests in flight.
      terminationGracePeriodSeconds: 40
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "expid.selector" . | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 8470
        runAsGroup: 8470
        fsGroup: 8470
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: expid
          image: "{{ $image }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          ports:
            - {name: api, containerPort: 8470}
          env:
            - name: EXPID_DATABASE
              valueFrom:
                secretKeyRef: {name: {{ quote $secret }}, key: database}
            - name: EXPID_ADMIN_TOKEN
              valueFrom:
                secretKeyRef: {name: {{ quote $secret }}, key: admin-token}
            {{- if .Values.tlsSecret }}
            - {name: EXPID_TLS_CERT, value: /tls/tls.crt}
            - {name: EXPID_TLS_KEY, value: /tls/tls.key}
            {{- else }}
            - {name: EXPID_BEHIND_PROXY, value: "true"}
            {{- end }}
            {{- if .Values.databaseCaSecret }}
            - {name: PGSSLROOTCERT, value: /database/ca.crt}
            {{- end }}
            {{- range .Values.env }}
            - {{ toJson . }}
            {{- end }}
          # A new server does not answer until it has migrated, which it tries for up to an hour.
          startupProbe:
            httpGet: {path: /healthz, port: api, scheme: {{ $scheme }}}
            periodSeconds: 2
            failureThreshold: 1800
          # A restart is no cure for a database that is away, so only readiness depends on that.
          livenessProbe:
            httpGet: {path: /healthz, port: api, scheme: {{ $scheme }}}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: api, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 2
          # Until every node has dropped the endpoint, new connections still come.
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            {{- range $name, $_ := $mounted }}
            - {name: {{ $name }}, mountPath: /{{ $name }}, readOnly: true}
            {{- end }}
      volumes:
        {{- range $name, $from := $mounted }}
        - name: {{ $name }}
          secret: {secretName: {{ quote $from }}, defaultMode: 288} # 0440
        {{- end }}
