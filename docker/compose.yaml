# expid over a PostgreSQL container. docs/guides/deployment.md says how to make the two secrets.
name: expid

services:
  expid:
    build: {context: .., dockerfile: docker/Dockerfile}
    environment:
      EXPID_DATABASE: postgresql://expid@postgres/expid
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it in docker/.env}
      EXPID_ADMIN_TOKEN: ${EXPID_ADMIN_TOKEN:?set it in docker/.env}
      # Plain HTTP, so the port is published on loopback alone.
      EXPID_BEHIND_PROXY: "true"
    ports: ["127.0.0.1:8470:8470"]
    depends_on:
      postgres: {condition: service_healthy}
    restart: unless-stopped
    stop_grace_period: 30s
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  postgres:
    # The major version is fixed, since another cannot read the volume.
    image: postgres:15-bookworm
    environment:
      POSTGRES_USER: expid
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in docker/.env}
      POSTGRES_INITDB_ARGS: --data-checksums
    volumes: ["database:/var/lib/postgresql/data"]
    shm_size: 256mb
    # By TCP, since the server that sets up a new volume listens only on its socket.
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=expid]
      interval: 2s
      retries: 30
    restart: unless-stopped
    stop_grace_period: 60s

volumes:
  database:
