image:
  # Required: where you pushed the image that docker/Dockerfile builds.
  repository: ""
  # The chart's appVersion unless set.
  tag: ""
  pullSecrets: []

# Required: a Secret of yours, with the keys "database" (a URL) and "admin-token".
secret: ""
# A Secret with the key "ca.crt", if a private authority signed the database's certificate.
databaseCaSecret: ""

# One of these is required, since tokens travel in headers.
# A Secret of type kubernetes.io/tls, with which the pods serve HTTPS:
tlsSecret: ""
# or plain HTTP, where an ingress or a mesh provides TLS:
behindProxy: false

replicas: 3
# How many pods a node's drain may take at once.
maxUnavailable: 1

service:
  type: ClusterIP
  port: 8470

# More variables, as {name, value}: EXPID_CORS_ORIGINS, PGSSLMODE, ...
env: []

resources:
  requests: {cpu: 100m, memory: 256Mi}
podAnnotations: {}
nodeSelector: {}
tolerations: []
